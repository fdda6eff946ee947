#include "kernels/runtime/image.h"

#include "kernels/base/host.h"

const char *sm_dtype_name(sm_dtype dtype) {
    static const char *const names[SM_DTYPE_COUNT] = {"u8",  "s8",  "u16", "s16",
                                                      "s32", "f32", "f64"};
    return names[dtype];
}

bool sm_image_alloc(sm_image *image, sm_shape shape, sm_error *error) {
    *image = (sm_image){shape, sm_tight_stride(shape), sm_host_alloc(sm_image_size(shape))};
    return image->data || sm_fail_memory(error);
}

void sm_image_free(sm_image *image) {
    sm_host_free(image->data);
    image->data = NULL;
}
