#include "server/codecs/adapt.h"

#include <string.h>

#include "kernels/cpu/parallel.h"
#include "kernels/reduce.h"
#include "kernels/remap/remap.h"

enum { TILE = 64 }; /* a transposed square of this side stays in the cache */

typedef struct {
    const sm_image *to, *from;
    int orientation;
} change;

SM_INLINE void turn_strip(const change *c, int top, int pixel) {
    const sm_shape to = c->to->shape, from = c->from->shape;
    for (int left = 0; left < to.width; left += TILE) {
        for (int y = top; y < SM_MIN(top + TILE, to.height); y++) {
            uint8_t *row = sm_row(c->to, y);
            for (int x = left; x < SM_MIN(left + TILE, to.width); x++) {
                const sm_point p = sm_stored_point(c->orientation, from.width, from.height, x, y);
                memcpy(row + x * pixel, sm_row(c->from, p.y) + p.x * pixel, pixel);
            }
        }
    }
}

static void turn(void *context, int strip, int slot) {
    (void)slot;
    const change c = *(const change *)context;
    const int pixel = sm_pixel_size(c.to->shape);
    if (pixel == 1)
        turn_strip(&c, strip * TILE, 1);
    else if (pixel == 3)
        turn_strip(&c, strip * TILE, 3);
    else
        turn_strip(&c, strip * TILE, pixel);
}

void sm_turn_upright(const sm_image *to, const sm_image *stored, int orientation) {
    change c = {to, stored, orientation};
    sm_parallel(SM_CEIL_DIV(to->shape.height, TILE), turn, &c);
}

static void reduce_rows(void *context, int first, int end) {
    const change *c = context;
    const sm_shape to = c->to->shape, from = c->from->shape;
    for (int y = first; y < end; y++) {
        const uint8_t *source = sm_row(c->from, y);
        uint8_t *row = sm_row(c->to, y);
        for (int x = 0, i = 0; x < to.width; x++) {
            for (int channel = 0; channel < to.channels; channel++, i++) {
                const uint32_t value = sm_reduced_sample(source, from, to.dtype, x, channel);
                if (to.dtype == SM_U8)
                    row[i] = (uint8_t)value;
                else
                    ((uint16_t *)row)[i] = (uint16_t)value;
            }
        }
    }
}

void sm_reduce(const sm_image *to, const sm_image *from) {
    change c = {.to = to, .from = from};
    sm_parallel_rows(to->shape.height, from->stride, reduce_rows, &c);
}

bool sm_narrow(sm_image *image, sm_error *error) {
    sm_remap r = {SM_CONVERT, .from = *image,
                  .number = UINT8_MAX / sm_dtype_peak(image->shape.dtype)};
    sm_shape shape = image->shape;
    shape.dtype = SM_U8;
    const bool ok = sm_image_alloc(&r.to, shape, error);
    if (ok)
        sm_run_remap_cpu(NULL, &r);
    sm_image_free(image);
    *image = r.to;
    return ok;
}
