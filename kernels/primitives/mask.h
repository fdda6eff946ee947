#pragma once

#include "kernels/runtime/image.h"

/* A mask lets a pixel count unless it is black or transparent there. */
SM_SHARED bool sm_mask_allows(const sm_image *mask, int x, int y) {
    const sm_shape shape = mask->shape;
    if (sm_pixel_size(shape) == 1)
        return sm_row(mask, y)[x] != 0;
    bool lit = false;
    for (int c = 0; c < shape.channels; c++) {
        const bool set = sm_sample(sm_row(mask, y), shape.dtype, x * shape.channels + c) != 0;
        lit = c < sm_colours(shape) ? lit || set : lit && set;
    }
    return lit;
}

SM_SHARED bool sm_covers(const sm_image *image, int x, int y) {
    return x < image->shape.width && y < image->shape.height;
}

/* Beyond its edges, and so without pixels, a mask allows everything. */
SM_SHARED bool sm_is_masked(const sm_image *mask, int x, int y) {
    return sm_covers(mask, x, y) && !sm_mask_allows(mask, x, y);
}
