/* Operations in which each pixel of the output comes from one pixel of the input. */
#pragma once

#include "kernels/primitives/grey.h"
#include "kernels/runtime/orientation.h"

SM_BEGIN_C

typedef enum { SM_MOVE, SM_CONVERT, SM_GRAY, SM_INVERT, SM_ABOVE } sm_remap_kind;

typedef struct {
    sm_remap_kind kind;
    sm_image to, from;
    double number; /* SM_CONVERT's factor, or what SM_ABOVE compares with */

    /* For SM_MOVE: an orientation and then an offset, or a table of columns followed by one of
     * rows. */
    int orientation;
    sm_point offset;
    const int *table;
} sm_remap;

/* Rounded, and kept within the type's range. */
SM_SHARED double sm_saturated(double value, sm_dtype dtype) {
    if (sm_dtype_is_float(dtype))
        return value;
    return value != value ? 0 : rint(SM_CLAMP(value, sm_dtype_floor(dtype), sm_dtype_peak(dtype)));
}

SM_SHARED void sm_move_pixel(const sm_remap *r, int x, int y, int size) {
    const sm_point turned =
        sm_stored_point(r->orientation, r->from.shape.width, r->from.shape.height, x, y);
    const uint8_t *from =
        r->table ? sm_row(&r->from, r->table[r->to.shape.width + y]) + r->table[x] * size
                 : sm_row(&r->from, turned.y + r->offset.y) + (turned.x + r->offset.x) * size;
    uint8_t *to = sm_row(&r->to, y) + x * size;
    for (int i = 0; i < size; i++)
        to[i] = from[i];
}

/* Alpha stays, so the colours are made grey without it. */
SM_SHARED void sm_gray_pixel(uint8_t *to, const uint8_t *from, sm_shape shape) {
    const sm_shape colours = {1, 1, sm_colours(shape), shape.dtype, false};
    sm_set_sample(to, shape.dtype, 0, sm_grey_of(from, colours, 0));
    if (shape.alpha)
        sm_set_sample(to, shape.dtype, 1, sm_sample(from, shape.dtype, colours.channels));
}

/* `shape` is the input's; it comes apart so that a caller can make it a constant. */
SM_SHARED void sm_change_pixel(const sm_remap *r, sm_remap_kind kind, sm_shape shape, int x,
                               int y) {
    const uint8_t *from = sm_row(&r->from, y);
    uint8_t *to = sm_row(&r->to, y);
    const int first = x * shape.channels;
    const double white = sm_dtype_is_float(shape.dtype)
                             ? 1
                             : sm_dtype_floor(shape.dtype) + sm_dtype_peak(shape.dtype);
    if (kind == SM_ABOVE)
        to[x] = sm_grey_of(from, shape, x) > r->number ? UINT8_MAX : 0;
    if (kind == SM_GRAY)
        sm_gray_pixel(to + x * (1 + shape.alpha) * sm_dtype_size(shape.dtype),
                      from + x * sm_pixel_size(shape), shape);
    for (int c = 0; (kind == SM_CONVERT || kind == SM_INVERT) && c < shape.channels; c++) {
        const double value = sm_sample(from, shape.dtype, first + c);
        if (kind == SM_CONVERT)
            sm_set_sample(to, r->to.shape.dtype, first + c,
                          sm_saturated(value * r->number, r->to.shape.dtype));
        else
            sm_set_sample(to, shape.dtype, first + c,
                          c < sm_colours(shape) ? white - value : value);
    }
}

/* Names the commonest kinds of image, so that the compiler makes quick code for them. */
SM_SHARED void sm_remap_pixel(const sm_remap *r, int x, int y) {
    const sm_shape shape = r->from.shape, grey = {0, 0, 1, SM_U8, false},
                   rgb = {0, 0, 3, SM_U8, false}, rgba = {0, 0, 4, SM_U8, true};
    const int size = sm_pixel_size(shape);
    if (r->kind == SM_MOVE)
        size == 1   ? sm_move_pixel(r, x, y, 1)
        : size == 3 ? sm_move_pixel(r, x, y, 3)
                    : sm_move_pixel(r, x, y, size);
    else if (shape.dtype == SM_U8 && size == 1)
        sm_change_pixel(r, r->kind, grey, x, y);
    else if (shape.dtype == SM_U8 && size == 3)
        sm_change_pixel(r, r->kind, rgb, x, y);
    else if (shape.dtype == SM_U8 && size == 4 && shape.alpha)
        sm_change_pixel(r, r->kind, rgba, x, y);
    else
        sm_change_pixel(r, r->kind, shape, x, y);
}

void sm_run_remap(sm_lane *lane, const sm_remap *r);
void sm_run_remap_cuda(sm_lane *lane, const sm_remap *r);

/* Copies the input of a call that changes nothing. */
void sm_copy_image(sm_lane *lane, const sm_image *to, const sm_image *from);

SM_END_C
