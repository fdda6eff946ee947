/* A part of a mosaic at half its size, for both back ends. */
#pragma once

#include "kernels/runtime/image.h"

SM_BEGIN_C

/* Both are RGB, and `to` has half the sides of `from`, rounded up. */
typedef struct {
    sm_image to, from;
} sm_halving;

/* The mean of four pixels. An odd last column or row counts twice. */
SM_SHARED void sm_halve_rgb(const sm_halving *h, int x, int y) {
    const uint8_t *upper = sm_row(&h->from, 2 * y),
                  *lower = sm_row(&h->from, SM_MIN(2 * y + 1, h->from.shape.height - 1));
    const int left = 6 * x, right = 3 * SM_MIN(2 * x + 1, h->from.shape.width - 1);
    for (int c = 0; c < 3; c++)
        sm_row(&h->to, y)[3 * x + c] = (uint8_t)((upper[left + c] + upper[right + c] +
                                                  lower[left + c] + lower[right + c] + 2) /
                                                 4);
}

SM_END_C
