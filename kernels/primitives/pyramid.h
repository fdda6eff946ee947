/* Planes of f32: at twice or half the size, and blurred. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

typedef struct {
    sm_image to, from;
} sm_rescaling;

SM_SHARED float *sm_float_row(const sm_image *plane, int y) {
    return (float *)sm_row(plane, y);
}

/* Bilinear, from grey bytes. The outer edges of the two lie on each other. */
SM_SHARED void sm_double_pixel(const sm_rescaling *r, int x, int y) {
    const int near = x / 2, far = SM_CLAMP(near + x % 2 * 2 - 1, 0, r->from.shape.width - 1);
    const uint8_t *own = sm_row(&r->from, y / 2),
                  *next = sm_row(&r->from,
                                 SM_CLAMP(y / 2 + y % 2 * 2 - 1, 0, r->from.shape.height - 1));
    sm_float_row(&r->to, y)[x] =
        (float)(9 * own[near] + 3 * (own[far] + next[near]) + next[far]) / 16;
}

/* Every second pixel, from the first on. */
SM_SHARED void sm_halve_pixel(const sm_rescaling *r, int x, int y) {
    sm_float_row(&r->to, y)[x] = sm_float_row(&r->from, 2 * y)[2 * x];
}

static inline sm_shape sm_plane_shape(int width, int height) {
    const sm_shape shape = {width, height, 1, SM_F32, false};
    return shape;
}

void sm_double_plane(sm_lane *lane, const sm_image *to, const sm_image *grey);
void sm_halve_plane(sm_lane *lane, const sm_image *to, const sm_image *from);

typedef struct {
    sm_image to, from;
    sm_image half; /* gets `to` halved; it may have no pixels */
} sm_plane_blur;

/* As sm_gaussian, and planned as that, for finite values. A GPU needs only one launch for it, up to
 * this radius. */
enum { SM_PLANE_RADIUS = 14 };
void sm_blur_plane(sm_lane *lane, const sm_plane_blur *b, double sigma);
void sm_blur_plane_cuda(sm_lane *lane, const sm_plane_blur *b, const double *weights, int radius);

SM_END_C
