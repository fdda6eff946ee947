#include "tests/bench/nvjpeg_cuda.h"
#include "kernels/base/symbols.h"

#include <nvjpeg.h>

#include "kernels/base/clock.h"
#include "kernels/base/host.h"
#include "kernels/runtime/cuda/stream.h"
#include "tests/support/rig.h"

enum { BATCH = 28, WARM_ROUNDS = 3 };

#define FUNCTIONS(X)                                                                               \
    X(CreateEx)                                                                                    \
    X(JpegStateCreate)                                                                             \
    X(DecodeBatchedInitialize)                                                                     \
    X(DecodeBatched)                                                                               \
    X(EncoderStateCreate)                                                                          \
    X(EncoderParamsCreate)                                                                         \
    X(EncoderParamsSetQuality)                                                                     \
    X(EncoderParamsSetOptimizedHuffman)                                                            \
    X(EncoderParamsSetSamplingFactors)                                                             \
    X(EncodeImage)                                                                                 \
    X(EncodeRetrieveBitstream)

static struct {
#define DECLARE(name) __typeof__(nvjpeg##name) *(name);
    FUNCTIONS(DECLARE)
    nvjpegHandle_t handle;
} nv;

bool nvjpeg_open(void) {
#define SYMBOL(name) {"nvjpeg" #name, &nv.name},
    return sm_load_symbols("libnvjpeg.so.13", (sm_symbol[]){FUNCTIONS(SYMBOL){0}}) &&
           !nv.CreateEx(NVJPEG_BACKEND_DEFAULT, NULL, NULL, 0, &nv.handle);
}

static void check(nvjpegStatus_t status) {
    if (status != NVJPEG_STATUS_SUCCESS)
        rig_die("nvJPEG failed with status %d", status);
}

/* Its states are never destroyed, since that would hold up the lanes that are still being timed. */

double nvjpeg_reading_rate(sm_lane *lane, sm_bytes file, sm_shape shape, double milliseconds) {
    nvjpegHandle_t handle;
    nvjpegJpegState_t state;
    const unsigned char *files[BATCH];
    size_t sizes[BATCH];
    nvjpegImage_t images[BATCH];
    if (nv.CreateEx(NVJPEG_BACKEND_HARDWARE, NULL, NULL, 0, &handle))
        return 0;
    check(nv.JpegStateCreate(handle, &state));
    check(nv.DecodeBatchedInitialize(handle, state, BATCH, 1, NVJPEG_OUTPUT_RGBI));
    for (int i = 0; i < BATCH; i++) {
        files[i] = file.data;
        sizes[i] = file.size;
        images[i] =
            (nvjpegImage_t){{sm_lane_alloc(lane, sm_image_size(shape))}, {sm_tight_stride(shape)}};
    }
    double start = 0;
    int count = -WARM_ROUNDS;
    for (; count <= 0 || sm_now() < start + milliseconds; count++) {
        start = count == 0 ? sm_now() : start;
        check(nv.DecodeBatched(handle, state, files, sizes, images, sm_cuda_stream(lane)));
        sm_lane_wait(lane);
    }
    return 1e3 * count * BATCH / (sm_now() - start);
}

double nvjpeg_writing_rate(sm_lane *lane, const sm_image *image, double milliseconds) {
    cudaStream_t stream = sm_cuda_stream(lane);
    const nvjpegImage_t source = {{image->data}, {image->stride}};
    nvjpegEncoderState_t state;
    nvjpegEncoderParams_t params;
    uint8_t *file = sm_host_alloc(sm_image_size(image->shape));
    check(nv.EncoderStateCreate(nv.handle, &state, stream));
    check(nv.EncoderParamsCreate(nv.handle, &params, stream));
    check(nv.EncoderParamsSetOptimizedHuffman(params, 0, stream));
    check(nv.EncoderParamsSetQuality(params, 85, stream));
    check(nv.EncoderParamsSetSamplingFactors(params, NVJPEG_CSS_420, stream));
    double start = 0;
    int count = -WARM_ROUNDS;
    for (; count <= 0 || sm_now() < start + milliseconds; count++) {
        size_t size = sm_image_size(image->shape);
        start = count == 0 ? sm_now() : start;
        check(nv.EncodeImage(nv.handle, state, params, &source, NVJPEG_INPUT_RGBI,
                             image->shape.width, image->shape.height, stream));
        sm_lane_wait(lane);
        check(nv.EncodeRetrieveBitstream(nv.handle, state, file, &size, stream));
        sm_lane_wait(lane);
    }
    sm_host_free(file);
    return 1e3 * count / (sm_now() - start);
}
