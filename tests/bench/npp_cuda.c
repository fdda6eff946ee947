#include "tests/bench/npp_cuda.h"

#include <dlfcn.h>
#include <nppi.h>

#include "kernels/runtime/cuda/stream.h"
#include "tests/support/rig.h"

enum { LARGEST_MASK = 1 << 16 };

static __typeof__(nppiAbsDiff_8u_C1R_Ctx) *absdiff;
static __typeof__(nppiErode_8u_C1R_Ctx) *erode;
static __typeof__(nppiErode3x3_8u_C1R_Ctx) *erode_3x3;
static NppStreamContext context;
static void *ones;

void copy_on_device(sm_lane *lane, void *to, const void *from, size_t size) {
    SM_CUDA_CALL(lane,
                 cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, sm_cuda_stream(lane)));
}

bool npp_open(const sm_lane *lane) {
    void *arithmetic = dlopen("libnppial.so.13", RTLD_NOW);
    void *morphology = dlopen("libnppim.so.13", RTLD_NOW);
    struct cudaDeviceProp gpu;
    if (!arithmetic || !morphology || cudaGetDeviceProperties(&gpu, 0) != cudaSuccess ||
        cudaMalloc(&ones, LARGEST_MASK) != cudaSuccess)
        return false;
    cudaMemsetAsync(ones, 1, LARGEST_MASK, sm_cuda_stream(lane));
    *(void **)&absdiff = dlsym(arithmetic, "nppiAbsDiff_8u_C1R_Ctx");
    *(void **)&erode = dlsym(morphology, "nppiErode_8u_C1R_Ctx");
    *(void **)&erode_3x3 = dlsym(morphology, "nppiErode3x3_8u_C1R_Ctx");
    context = (NppStreamContext){
        .hStream = sm_cuda_stream(lane),
        .nMultiProcessorCount = gpu.multiProcessorCount,
        .nMaxThreadsPerMultiProcessor = gpu.maxThreadsPerMultiProcessor,
        .nMaxThreadsPerBlock = gpu.maxThreadsPerBlock,
        .nSharedMemPerBlock = gpu.sharedMemPerBlock,
        .nCudaDevAttrComputeCapabilityMajor = gpu.major,
        .nCudaDevAttrComputeCapabilityMinor = gpu.minor,
        .nStreamFlags = cudaStreamNonBlocking,
    };
    return absdiff && erode && erode_3x3;
}

static void check(NppStatus status) {
    if (status != NPP_SUCCESS)
        rig_die("NPP failed with status %d", status);
}

void npp_absdiff(const sm_image *to, const sm_image *a, const sm_image *b) {
    const NppiSize size = {to->shape.width, to->shape.height};
    check(absdiff(a->data, (int)a->stride, b->data, (int)b->stride, to->data, (int)to->stride, size,
                  context));
}

void npp_erode(const sm_image *to, const sm_image *from, int width, int height) {
    const NppiSize size = {to->shape.width, to->shape.height};
    if (width == 3 && height == 3)
        check(erode_3x3(from->data, (int)from->stride, to->data, (int)to->stride, size, context));
    else
        check(erode(from->data, (int)from->stride, to->data, (int)to->stride, size, ones,
                    (NppiSize){width, height}, (NppiPoint){width / 2, height / 2}, context));
}
