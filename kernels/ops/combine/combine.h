/* What combine means, sample by sample, for both back ends. */
#pragma once

#include "kernels/primitives/flatten.h"
#include "kernels/primitives/promote.h"
#include "kernels/primitives/remap.h"

SM_BEGIN_C

typedef enum { SM_LEAST, SM_GREATEST, SM_ADD, SM_SUBTRACT, SM_MULTIPLY } sm_combine_mode;

typedef struct {
    sm_image to, a, b;
    sm_combine_mode mode;
    bool bytes; /* all three have one shape, in u8, so that a row is just a run of samples */
} sm_combination;

/* A product is scaled so that white changes nothing. A NaN in either sample gives a NaN. */
SM_SHARED double sm_combine_samples(sm_combine_mode mode, sm_dtype dtype, double a, double b) {
    switch (mode) {
    case SM_LEAST:
        return a < b || isnan(a) ? a : b;
    case SM_GREATEST:
        return a > b || isnan(a) ? a : b;
    case SM_ADD:
        return sm_saturated(a + b, dtype);
    case SM_SUBTRACT:
        return sm_saturated(a - b, dtype);
    default:
        return sm_saturated(a * b / sm_dtype_peak(dtype), dtype);
    }
}

/* sm_combine_samples for u8, without floats. */
SM_SHARED uint8_t sm_combine_bytes(sm_combine_mode mode, uint8_t a, uint8_t b) {
    switch (mode) {
    case SM_LEAST:
        return SM_MIN(a, b);
    case SM_GREATEST:
        return SM_MAX(a, b);
    case SM_ADD:
        return (uint8_t)(a + SM_MIN(b, UINT8_MAX - a));
    case SM_SUBTRACT:
        return (uint8_t)(a - SM_MIN(a, b));
    default:
        return (uint8_t)((uint16_t)(a * b + UINT8_MAX / 2) / UINT8_MAX);
    }
}

/* Channel `c` of a pixel, widened to `like` and laid on white. */
SM_SHARED double sm_combine_operand(const sm_image *image, sm_shape like, int x, int y, int c) {
    const double sample = sm_promoted(image, like, x, y, c);
    return image->shape.alpha
               ? sm_on_white(sample, sm_promoted(image, like, x, y, like.channels), like.dtype)
               : sample;
}

SM_SHARED void sm_combine_pixel(const sm_combination *k, int x, int y) {
    const sm_shape shape = k->to.shape;
    for (int c = 0; c < shape.channels; c++) {
        const double value =
            sm_combine_samples(k->mode, shape.dtype, sm_combine_operand(&k->a, shape, x, y, c),
                               sm_combine_operand(&k->b, shape, x, y, c));
        /* Processors differ in the bits of the NaN that they make. */
        sm_set_sample(sm_row(&k->to, y), shape.dtype, x * shape.channels + c,
                      isnan(value) ? (double)NAN : value);
    }
}

void sm_combine_cpu(sm_lane *lane, const sm_combination *k);
void sm_combine_cuda(sm_lane *lane, const sm_combination *k);

SM_END_C
