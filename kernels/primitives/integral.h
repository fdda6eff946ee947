/* Integral images, which give the sum over any box in four reads. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* (width + 1) x (height + 1) sums, which wrap: a box's is right as long as it fits 32 bits. */
typedef struct {
    uint32_t *sums; /* NULL for a picture that isn't there */
    int width, height;
} sm_integral;

SM_SHARED const uint32_t *sm_corner(const sm_integral *in, int x, int y) {
    return in->sums + (size_t)y * (in->width + 1) + x;
}

/* The sum, from the corner `at`, over columns x0 to x1 and rows y0 to y1, without the ends. */
SM_SHARED uint32_t sm_box_sum(const sm_integral *in, const uint32_t *at, int x0, int x1, int y0,
                              int y1) {
    const uint32_t *top = at + (size_t)y0 * (in->width + 1),
                   *bottom = at + (size_t)y1 * (in->width + 1);
    return top[x0] - top[x1] - bottom[x0] + bottom[x1];
}

static inline size_t sm_integral_size(sm_shape shape) {
    return sizeof(uint32_t) * (shape.width + 1) * (shape.height + 1);
}

/* Queues a new integral image on the lane, of one channel of u8. */
sm_integral sm_make_integral(sm_lane *lane, const sm_image *grey);

void sm_integrate_cuda(sm_lane *lane, const sm_integral *to, const sm_image *grey);

SM_END_C
