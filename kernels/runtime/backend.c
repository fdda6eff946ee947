#include "kernels/runtime/backend.h"

#include "kernels/runtime/cache.h"

#ifndef SM_WITH_CUDA
const sm_backend *sm_cuda_backend(void) {
    return NULL;
}
#endif

bool sm_device_open(sm_device *device, const sm_backend *backend, int ordinal, sm_error *error) {
    *device = (sm_device){.backend = backend, .ordinal = ordinal};
    device->cache = sm_cache_open(device);
    if (device->cache ? backend->open(device, error) : sm_fail_memory(error))
        return true;
    sm_cache_close(device->cache);
    return false;
}

void sm_device_close(sm_device *device) {
    sm_cache_close(device->cache);
    device->backend->close(device);
}
