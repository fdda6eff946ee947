/* The adaptive threshold for both back ends, on a u8 or u16 picture made grey. */
#pragma once

#include "kernels/primitives/grey.h"

SM_BEGIN_C

enum { SM_SLIDE = 32 }; /* outputs for which a thread slides one window along */

typedef struct {
    sm_image to, from;
    int radius, offset;
    uint32_t *sums; /* by pixel, of the window's column; with the stride of the width */
} sm_adapting;

SM_SHARED uint32_t sm_level_at(const sm_image *image, int x, int y) {
    return sm_level_of(sm_row(image, SM_CLAMP(y, 0, image->shape.height - 1)), image->shape, x);
}

/* Beyond an edge, its pixels repeat. */
SM_SHARED void sm_slide_down(const sm_adapting *a, int x, int top) {
    uint32_t sum = 0;
    for (int y = top - a->radius - 1; y < top + a->radius; y++)
        sum += sm_level_at(&a->from, x, y);
    for (int y = top; y < SM_MIN(top + SM_SLIDE, a->to.shape.height); y++) {
        sum +=
            sm_level_at(&a->from, x, y + a->radius) - sm_level_at(&a->from, x, y - a->radius - 1);
        a->sums[(size_t)y * a->to.shape.width + x] = sum;
    }
}

SM_SHARED void sm_slide_across(const sm_adapting *a, int left, int y) {
    const int last = a->to.shape.width - 1;
    const uint32_t *sums = a->sums + (size_t)y * (last + 1),
                   area = (2 * a->radius + 1) * (2 * a->radius + 1);
    uint32_t sum = area / 2; /* to round the mean */
    for (int x = left - a->radius - 1; x < left + a->radius; x++)
        sum += sums[SM_CLAMP(x, 0, last)];
    for (int x = left; x <= SM_MIN(left + SM_SLIDE - 1, last); x++) {
        sum += sums[SM_MIN(x + a->radius, last)] - sums[SM_MAX(x - a->radius - 1, 0)];
        sm_row(&a->to, y)[x] =
            (int)sm_level_at(&a->from, x, y) > (int)(sum / area) - a->offset ? UINT8_MAX : 0;
    }
}

void sm_adapt_cpu(sm_lane *lane, const sm_adapting *a);
void sm_adapt_cuda(sm_lane *lane, const sm_adapting *a);

SM_END_C
