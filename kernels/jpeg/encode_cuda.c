/* JPEG encoding by nvJPEG, which is loaded at run time so that the daemon starts without it. */
#include "kernels/cuda/codecs.h"

#ifdef SM_WITH_NVJPEG

#include <dlfcn.h>
#include <nvjpeg.h>
#include <pthread.h>
#include <stdlib.h>

#include "kernels/cuda/stream.h"

/* An encoder keeps buffers for the largest picture that it has seen, which no job accounts for. */
enum { LARGEST_KEPT = 64 << 20 };

#define FUNCTIONS(X)                                                                               \
    X(CreateExV2)                                                                                  \
    X(Destroy)                                                                                     \
    X(EncoderStateCreate)                                                                          \
    X(EncoderStateDestroy)                                                                         \
    X(EncoderParamsCreate)                                                                         \
    X(EncoderParamsDestroy)                                                                        \
    X(EncoderParamsSetQuality)                                                                     \
    X(EncoderParamsSetOptimizedHuffman)                                                            \
    X(EncoderParamsSetSamplingFactors)                                                             \
    X(EncodeImage)                                                                                 \
    X(EncodeYUV)                                                                                   \
    X(EncodeRetrieveBitstream)

static struct {
#define DECLARE(name) __typeof__(nvjpeg##name) *(name);
    FUNCTIONS(DECLARE)
    bool loaded;
} nv;

struct sm_jpeg_encoder {
    nvjpegHandle_t handle;
    nvjpegEncoderState_t state;
    nvjpegEncoderParams_t params;
    int quality, channels; /* what `params` is set to */
};

static void load(void) {
    void *library = dlopen("libnvjpeg.so.13", RTLD_NOW);
#define FIND(name) &&(*(void **)&nv.name = dlsym(library, "nvjpeg" #name))
    nv.loaded = library FUNCTIONS(FIND);
}

bool sm_cuda_has_jpeg_encoder(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return nv.loaded;
}

/* nvJPEG's own allocators would synchronise the device whenever a buffer grows. */

static int take_device(void *lane, void **block, size_t size, cudaStream_t stream) {
    return cudaMallocFromPoolAsync(block, size, ((sm_lane *)lane)->device->state, stream);
}

static int give_device(void *lane, void *block, size_t size, cudaStream_t stream) {
    (void)lane, (void)size;
    return cudaFreeAsync(block, stream);
}

static int take_host(void *lane, void **block, size_t size, cudaStream_t stream) {
    (void)lane, (void)stream;
    *block = sm_host_alloc(size);
    return *block == NULL;
}

static int give_host(void *lane, void *block, size_t size, cudaStream_t stream) {
    (void)lane, (void)size;
    const cudaError_t status = cudaStreamSynchronize(stream);
    sm_host_free(block);
    return status;
}

void sm_cuda_close_jpeg_encoder(sm_lane *lane) {
    sm_cuda_lane *own = lane->state;
    struct sm_jpeg_encoder *e = own->encoder;
    if (e && e->params)
        nv.EncoderParamsDestroy(e->params);
    if (e && e->state)
        nv.EncoderStateDestroy(e->state);
    if (e && e->handle)
        nv.Destroy(e->handle);
    free(e);
    own->encoder = NULL;
}

static bool open_encoder(sm_lane *lane) {
    sm_cuda_lane *own = lane->state;
    nvjpegDevAllocatorV2_t device = {take_device, give_device, lane};
    nvjpegPinnedAllocatorV2_t host = {take_host, give_host, lane};
    struct sm_jpeg_encoder *e = own->encoder = calloc(1, sizeof *e);
    return e && !nv.CreateExV2(NVJPEG_BACKEND_DEFAULT, &device, &host, 0, &e->handle) &&
           !nv.EncoderStateCreate(e->handle, &e->state, own->stream) &&
           !nv.EncoderParamsCreate(e->handle, &e->params, own->stream) &&
           !nv.EncoderParamsSetOptimizedHuffman(e->params, 0, own->stream);
}

static bool queue(struct sm_jpeg_encoder *e, const sm_image *image, int quality,
                  cudaStream_t stream) {
    const sm_shape shape = image->shape;
    const nvjpegChromaSubsampling_t sampling =
        shape.channels == 1 ? NVJPEG_CSS_GRAY : NVJPEG_CSS_420;
    const nvjpegImage_t source = {{image->data}, {image->stride}};
    if ((quality != e->quality && nv.EncoderParamsSetQuality(e->params, quality, stream)) ||
        (shape.channels != e->channels &&
         nv.EncoderParamsSetSamplingFactors(e->params, sampling, stream)))
        return false;
    e->quality = quality;
    e->channels = shape.channels;
    return !(shape.channels == 1
                 ? nv.EncodeYUV(e->handle, e->state, e->params, &source, sampling, shape.width,
                                shape.height, stream)
                 : nv.EncodeImage(e->handle, e->state, e->params, &source, NVJPEG_INPUT_RGBI,
                                  shape.width, shape.height, stream));
}

static bool fetch(sm_lane *lane, struct sm_jpeg_encoder *e, sm_buffer *to) {
    cudaStream_t stream = sm_cuda_stream(lane);
    size_t size = 0;
    if (!sm_lane_wait(lane) ||
        nv.EncodeRetrieveBitstream(e->handle, e->state, NULL, &size, stream) ||
        !sm_buffer_reserve(to, size) ||
        nv.EncodeRetrieveBitstream(e->handle, e->state, to->data, &size, stream))
        return false;
    to->size = size;
    return sm_lane_wait(lane);
}

bool sm_cuda_encode_jpeg(sm_lane *lane, const sm_image *image, int quality, sm_buffer *to) {
    sm_cuda_lane *own = lane->state;
    if (!sm_lane_ok(lane) || !sm_cuda_has_jpeg_encoder())
        return false;
    const bool ok = (own->encoder || open_encoder(lane)) &&
                    queue(own->encoder, image, quality, own->stream) &&
                    fetch(lane, own->encoder, to);
    if (!ok || sm_image_size(image->shape) > LARGEST_KEPT) {
        sm_lane_wait(lane);
        sm_cuda_close_jpeg_encoder(lane);
        cudaGetLastError(); /* running out of memory in there must not fail the next launch */
    }
    return ok;
}

#else

bool sm_cuda_has_jpeg_encoder(void) {
    return false;
}

void sm_cuda_close_jpeg_encoder(sm_lane *lane) {
    (void)lane;
}

bool sm_cuda_encode_jpeg(sm_lane *lane, const sm_image *image, int quality, sm_buffer *to) {
    (void)lane, (void)image, (void)quality, (void)to;
    return false;
}

#endif
