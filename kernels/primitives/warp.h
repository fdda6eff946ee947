/* A picture seen through a homography, for both back ends. */
#pragma once

#include <math.h>

#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* All are u8 or u16. `to` has at least the colours, depth and alpha of the other two. */
typedef struct {
    sm_image to, from;
    sm_image fill; /* of the size of `to`; without pixels, zeros fill in */
    float back[9]; /* from `to` to `from` */
} sm_warp;

/* A pixel on the scale of `to`, as three colours and an opacity. */
SM_SHARED void sm_widen_pixel(float *pixel, const sm_image *image, sm_dtype to, int x, int y) {
    const sm_shape shape = image->shape;
    const uint8_t *row = sm_row(image, y);
    const int step = sm_colours(shape) == 3, scale = shape.dtype == to ? 1 : 257;
    for (int c = 0; c < 4; c++) {
        const int at = x * shape.channels + (c < 3 ? c * step : shape.channels - 1);
        const int value = c == 3 && !shape.alpha ? (to == SM_U8 ? UINT8_MAX : UINT16_MAX)
                          : shape.dtype == SM_U8 ? row[at] * scale
                                                 : ((const uint16_t *)row)[at];
        pixel[c] = (float)value;
    }
}

/* Bilinear, with colours weighted by their opacity. Edge pixels reach half a pixel out. */
SM_SHARED void sm_interpolate(float *pixel, const sm_image *from, sm_dtype to, float x, float y) {
    const float left = floorf(x), top = floorf(y);
    for (int i = 0; i < 4; i++) {
        float corner[4];
        sm_widen_pixel(corner, from, to, SM_CLAMP((int)left + i % 2, 0, from->shape.width - 1),
                       SM_CLAMP((int)top + i / 2, 0, from->shape.height - 1));
        const float weight =
            (i % 2 ? x - left : left + 1 - x) * (i / 2 ? y - top : top + 1 - y) * corner[3];
        for (int c = 0; c < 4; c++)
            pixel[c] += weight * (c < 3 ? corner[c] : 1);
    }
    for (int c = 0; c < 3 && pixel[3] > 0; c++)
        pixel[c] /= pixel[3];
}

SM_SHARED void sm_warp_pixel(const sm_warp *w, int x, int y) {
    const sm_shape shape = w->to.shape;
    const float *m = w->back, depth = m[6] * (float)x + m[7] * (float)y + m[8];
    const float u = (m[0] * (float)x + m[1] * (float)y + m[2]) / depth,
                v = (m[3] * (float)x + m[4] * (float)y + m[5]) / depth;
    float pixel[4] = {0};
    if (depth > 0 && u >= -0.5f && v >= -0.5f && u <= (float)w->from.shape.width - 0.5f &&
        v <= (float)w->from.shape.height - 0.5f)
        sm_interpolate(pixel, &w->from, shape.dtype, u, v);
    else if (w->fill.data)
        sm_widen_pixel(pixel, &w->fill, shape.dtype, x, y);
    for (int c = 0; c < 4; c++) {
        const int at = x * shape.channels + SM_MIN(c, shape.channels - 1),
                  value = (int)rintf(pixel[c]);
        if (c < 3 ? c >= sm_colours(shape) : !shape.alpha)
            continue;
        if (shape.dtype == SM_U8)
            sm_row(&w->to, y)[at] = (uint8_t)value;
        else
            ((uint16_t *)sm_row(&w->to, y))[at] = (uint16_t)value;
    }
}

void sm_run_warp(sm_lane *lane, const sm_warp *w);
void sm_warp_cuda(sm_lane *lane, const sm_warp *w);

SM_END_C
