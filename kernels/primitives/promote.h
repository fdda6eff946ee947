/* How two images of different layouts are brought to one: grey is repeated to meet colour, u8 is
 * widened to meet u16, and a missing alpha is opaque. */
#pragma once

#include "kernels/runtime/image.h"

SM_BEGIN_C

/* The shape that holds both, without alpha; its sides are the longer ones. It fails for layouts
 * that cannot meet, and calls the two `image` and `other`. */
bool sm_promote_shapes(sm_shape *to, sm_shape a, sm_shape b, sm_error *error);

/* Channel `c` of a pixel, widened to `like`. The channel after its last is alpha. */
SM_SHARED double sm_promoted(const sm_image *image, sm_shape like, int x, int y, int c) {
    const sm_shape own = image->shape;
    if (c == like.channels && !own.alpha)
        return sm_dtype_peak(like.dtype);
    const int channel = c == like.channels ? own.channels - 1 : SM_MIN(c, sm_colours(own) - 1);
    const int at = x * own.channels + channel;
    return own.dtype == SM_U8 ? sm_row(image, y)[at] * (like.dtype == SM_U8 ? 1 : 257)
                              : sm_sample(sm_row(image, y), own.dtype, at);
}

SM_END_C
