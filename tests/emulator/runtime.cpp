// The emulated runtime: one small device whose memory comes from malloc, where a sanitizer sees it.
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "cuda_runtime_api.h"
#include "kernels/base/clock.h"

constexpr size_t MEMORY = size_t(4) << 30;

struct EmulatedPool {};

struct EmulatedEvent {
    double time;
};

// Calls that have nothing to do here.
#define IDLE(name, ...)                                                                            \
    cudaError_t name(__VA_ARGS__) {                                                                \
        return cudaSuccess;                                                                        \
    }
IDLE(cudaGetLastError, void)
IDLE(cudaDriverGetVersion, int *)
IDLE(cudaSetDevice, int)
IDLE(cudaSetDeviceFlags, unsigned)
IDLE(cudaMemPoolSetAttribute, cudaMemPool_t, int, void *)
IDLE(cudaMemPoolDestroy, cudaMemPool_t)
IDLE(cudaHostRegister, void *, size_t, unsigned)
IDLE(cudaHostUnregister, void *)
IDLE(cudaStreamSynchronize, cudaStream_t)
IDLE(cudaStreamDestroy, cudaStream_t)

static std::atomic<cudaError_t> sticky = cudaSuccess;

void emulate_illegal_access() {
    sticky = cudaErrorIllegalAddress;
}

cudaError_t cudaEventSynchronize(cudaEvent_t) {
    return sticky;
}

cudaError_t cudaStreamQuery(cudaStream_t) {
    return sticky;
}

const char *cudaGetErrorString(cudaError_t status) {
    return status == cudaErrorMemoryAllocation ? "out of memory"
           : status == cudaErrorIllegalAddress ? "an illegal memory access"
           : status == cudaErrorNoDevice       ? "no CUDA-capable device is detected"
                                               : "invalid configuration";
}

cudaError_t cudaGetDeviceCount(int *count) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *count = !visible || *visible;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    *properties = {"Emulated GPU", 7, 5, 2, true, false};
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    *free = *total = MEMORY;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **block, size_t size) {
    return size <= MEMORY && posix_memalign(block, 256, size) == 0 ? cudaSuccess
                                                                   : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *block) {
    free(block);
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **block, size_t size, unsigned) {
    return cudaMalloc(block, size);
}

cudaError_t cudaFreeHost(void *block) {
    return cudaFree(block);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *) {
    static EmulatedPool only;
    *pool = &only;
    return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void **block, size_t size, cudaMemPool_t, cudaStream_t) {
    return cudaMalloc(block, size);
}

cudaError_t cudaFreeAsync(void *block, cudaStream_t) {
    return cudaFree(block);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, int, cudaStream_t) {
    memcpy(to, from, size);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t) {
    memset(to, byte, size);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned, int) {
    *stream = nullptr;
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    *event = new EmulatedEvent();
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
    event->time = sm_now();
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    *milliseconds = float(end->time - start->time);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}
