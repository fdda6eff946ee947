/* A picture seen through a homography, for both back ends. */
#pragma once

#include <math.h>

#include "kernels/primitives/projective.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* All are u8 or u16. `to` has at least the colours, depth and alpha of the other two. */
typedef struct {
    sm_image to, from;
    sm_image fill;       /* of the size of `to`; without pixels, `background` fills in */
    float background[4]; /* three colours and an opacity, on the scale of `to` */
    bool soft;           /* the edge is blended with `background` */
    float back[9];       /* from `to` to `from`; sm_run_warp sets it */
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

/* Bilinear, with colours weighted by their opacity. */
SM_SHARED void sm_interpolate(float *pixel, const sm_warp *w, float x, float y) {
    const float left = floorf(x), top = floorf(y);
    for (int i = 0; i < 4; i++) {
        const int column = (int)left + i % 2, row = (int)top + i / 2,
                  u = SM_CLAMP(column, 0, w->from.shape.width - 1),
                  v = SM_CLAMP(row, 0, w->from.shape.height - 1);
        float corner[4];
        sm_widen_pixel(corner, &w->from, w->to.shape.dtype, u, v);
        for (int c = 0; c < 4 && w->soft && (u != column || v != row); c++)
            corner[c] = w->background[c];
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
    const float reach = w->soft ? 1 : 0.5f; /* beyond the outermost pixels' centres */
    float pixel[4] = {0};
    if (depth > 0 && u >= -reach && v >= -reach && u <= (float)(w->from.shape.width - 1) + reach &&
        v <= (float)(w->from.shape.height - 1) + reach)
        sm_interpolate(pixel, w, u, v);
    else if (w->fill.data)
        sm_widen_pixel(pixel, &w->fill, shape.dtype, x, y);
    else
        for (int c = 0; c < 4; c++)
            pixel[c] = w->background[c];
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

enum { SM_WARP_WORK = 48 }; /* for each pixel of the output */

/* `back` leads from `to` to `from`. */
void sm_run_warp(sm_lane *lane, sm_warp w, const sm_homography *back);

SM_END_C
