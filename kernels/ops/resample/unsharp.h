/* The second half of an unsharp mask, for both back ends. */
#pragma once

#include "kernels/primitives/remap.h"

SM_BEGIN_C

typedef struct {
    sm_image to; /* holds the blurred picture at first */
    sm_image from;
    double amount;
} sm_unsharp_mask;

/* Alpha stays as it was. The type comes apart, so that a caller can make it a constant. */
SM_SHARED void sm_unsharp_samples(const sm_unsharp_mask *m, sm_dtype dtype, int x, int y) {
    const sm_shape shape = m->to.shape;
    uint8_t *row = sm_row(&m->to, y);
    for (int c = 0; c < shape.channels; c++) {
        const int at = x * shape.channels + c;
        const double own = sm_sample(sm_row(&m->from, y), dtype, at);
        const double gain =
            c < sm_colours(shape) ? m->amount * (own - sm_sample(row, dtype, at)) : 0;
        sm_set_sample(row, dtype, at, sm_saturated(own + gain, dtype));
    }
}

SM_SHARED void sm_unsharp_pixel(const sm_unsharp_mask *m, int x, int y) {
    if (m->to.shape.dtype == SM_U8)
        sm_unsharp_samples(m, SM_U8, x, y);
    else
        sm_unsharp_samples(m, m->to.shape.dtype, x, y);
}

SM_END_C
