#include "kernels/backend.h"

#ifndef SM_WITH_CUDA
const sm_backend *sm_cuda_backend(void) {
    return NULL;
}
#endif

bool sm_device_open(sm_device *device, const sm_backend *backend, int ordinal, sm_error *error) {
    *device = (sm_device){.backend = backend, .ordinal = ordinal};
    return backend->open(device, error);
}

void sm_device_close(sm_device *device) {
    device->backend->close(device);
}
