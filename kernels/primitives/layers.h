/* One picture laid over another, or over a colour, for both back ends. */
#pragma once

#include "kernels/primitives/remap.h"
#include "kernels/runtime/param.h"

SM_BEGIN_C

/* The pictures are grey or RGB. `to` has the colours of both and the depth of `below`, which it may
 * be, and alpha if what comes of them may be transparent. */
typedef struct {
    sm_image to;
    sm_image below;       /* of the size of `to`; without pixels, `background` */
    double background[4]; /* red, green, blue and alpha, up to 255 */
    sm_image above;
    sm_point at; /* of its top left corner. What lies outside is left out */
    double opacity;
    bool replaces; /* it is not blended, so where it is transparent nothing shows */
} sm_layers;

/* A pixel as three colours and alpha, on the scale of `to`. */
SM_SHARED void sm_load_layer(double *pixel, const sm_image *image, sm_dtype dtype, sm_dtype to,
                             int x, int y) {
    const sm_shape shape = image->shape;
    const uint8_t *row = sm_row(image, y);
    const int first = x * shape.channels, step = shape.channels >= 3;
    const double scale = dtype == to ? 1 : to == SM_U8 ? 1.0 / 257 : 257;
    for (int c = 0; c < 3; c++)
        pixel[c] = scale * sm_sample(row, dtype, first + c * step);
    pixel[3] =
        shape.alpha ? scale * sm_sample(row, dtype, first + shape.channels - 1) : sm_dtype_peak(to);
}

/* Porter and Duff's "over". It leaves the outcome in `below`. */
SM_SHARED void sm_blend_over(double *below, const double *above, double opacity, double peak) {
    const double cover = opacity * (above[3] >= peak ? 1 : above[3] / peak);
    if (!(cover > 0))
        return;
    const double shows = below[3] > 0 ? (1 - cover) * below[3] : 0, alpha = cover * peak + shows;
    const double share = shows > 0 ? cover * peak / alpha : 1;
    for (int c = 0; c < 3; c++)
        below[c] = share == 1 ? above[c] : below[c] + share * (above[c] - below[c]);
    below[3] = alpha;
}

/* `bytes` says that all three are u8, so that a caller can make that a constant. */
SM_SHARED void sm_lay_pixel_of(const sm_layers *l, bool bytes, int x, int y) {
    const sm_shape shape = l->to.shape, upper = l->above.shape;
    const sm_dtype dtype = bytes ? SM_U8 : shape.dtype;
    const double peak = sm_dtype_peak(dtype);
    const int u = x - l->at.x, v = y - l->at.y;
    double pixel[4], above[4];
    if (l->below.data)
        sm_load_layer(pixel, &l->below, bytes ? SM_U8 : l->below.shape.dtype, dtype, x, y);
    for (int c = 0; !l->below.data && c < 4; c++)
        pixel[c] = bytes ? l->background[c] : l->background[c] * peak / UINT8_MAX;
    if (u >= 0 && v >= 0 && u < upper.width && v < upper.height) {
        sm_load_layer(above, &l->above, bytes ? SM_U8 : upper.dtype, dtype, u, v);
        for (int c = 0; l->replaces && c < 4; c++)
            pixel[c] = above[c];
        if (!l->replaces)
            sm_blend_over(pixel, above, l->opacity, peak);
    }
    for (int c = 0; c < 4; c++)
        if (c < 3 ? c < sm_colours(shape) : shape.alpha)
            sm_set_sample(sm_row(&l->to, y), dtype,
                          x * shape.channels + SM_MIN(c, shape.channels - 1),
                          sm_saturated(pixel[c], dtype));
}

SM_SHARED void sm_lay_pixel(const sm_layers *l, int x, int y) {
    if (l->to.shape.dtype == SM_U8 && l->above.shape.dtype == SM_U8)
        sm_lay_pixel_of(l, true, x, y);
    else
        sm_lay_pixel_of(l, false, x, y);
}

/* The shape that holds a picture together with a colour that is a parameter's value. It has alpha
 * only if that colour has. */
sm_shape sm_shape_on(sm_shape shape, const sm_value *colour);

void sm_set_background(sm_layers *l, const sm_value *colour);

void sm_lay(sm_lane *lane, const sm_layers *l);
void sm_lay_cuda(sm_lane *lane, const sm_layers *l);

SM_END_C
