/* Makes smaltid_faulty's GPU look like a lesser one. FAULTY_GPU names its flaw, and the linker
 * sends these calls here. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/base/common.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
#define WRAP(name, ...)                                                                            \
    cudaError_t __real_##name(__VA_ARGS__);                                                        \
    cudaError_t __wrap_##name(__VA_ARGS__)

static bool is(const char *flaw) {
    const char *given = getenv("FAULTY_GPU");
    return given && strcmp(given, flaw) == 0;
}

WRAP(cudaGetDeviceCount, int *count) {
    if (is("hangs_at_start")) {
        fputs("listening on nothing, since the GPU hangs\n", stderr);
        for (;;)
            pause();
    }
    const bool afresh = getenv("SMALTID_INHERITED_SOCKET");
    return is("vanishes") && afresh ? cudaErrorNoDevice : __real_cudaGetDeviceCount(count);
}

WRAP(cudaGetDeviceProperties, struct cudaDeviceProp *properties, int device) {
    const cudaError_t status = __real_cudaGetDeviceProperties(properties, device);
    properties->memoryPoolsSupported &= !is("no_pools");
    properties->integrated |= is("integrated");
    return status;
}

WRAP(cudaMemPoolCreate, cudaMemPool_t *pool, const struct cudaMemPoolProps *properties) {
    return is("no_pools") ? cudaErrorInvalidConfiguration
                          : __real_cudaMemPoolCreate(pool, properties);
}

WRAP(cudaHostRegister, void *range, size_t size, unsigned flags) {
    return is("pins_nothing") || (is("pins_100M") && size > 100 * SM_MIB)
               ? cudaErrorMemoryAllocation
               : __real_cudaHostRegister(range, size, flags);
}

WRAP(cudaStreamCreateWithPriority, cudaStream_t *stream, unsigned flags, int priority) {
    static int made;
    return is("few_streams") && ++made > 3
               ? cudaErrorMemoryAllocation
               : __real_cudaStreamCreateWithPriority(stream, flags, priority);
}
/* NOLINTEND(bugprone-reserved-identifier) */
