#include "server/codecs/adapt.h"

#include <string.h>

#include "kernels/primitives/flatten.h"
#include "kernels/primitives/remap.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/codecs/stoppable.h"

enum { TILE = 64 }; /* a transposed square of this side stays in the cache */

typedef struct {
    const sm_image *to, *from;
    int orientation;
    const sm_cancel_token *cancel;
} change;

SM_INLINE void turn_strip(const change *c, int top, int pixel) {
    const sm_shape to = c->to->shape, from = c->from->shape;
    for (int left = 0; left < to.width && !sm_is_cancelled(c->cancel); left += TILE) {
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

void sm_turn_upright(const sm_image *to, const sm_image *stored, int orientation,
                     const sm_cancel_token *cancel) {
    change c = {to, stored, orientation, cancel};
    sm_parallel(SM_CEIL_DIV(to->shape.height, TILE), turn, &c);
}

void sm_blank(const sm_image *image, const sm_cancel_token *cancel) {
    for (int y = 0; y < image->shape.height && !sm_is_cancelled(cancel); y++)
        memset(sm_row(image, y), 0, sm_row_size(image->shape));
}

void sm_reveal(const sm_image *image, const sm_cancel_token *cancel) {
    const int step = image->shape.channels, size = sm_row_size(image->shape);
    for (int y = 0; y < image->shape.height && !sm_is_cancelled(cancel); y++)
        for (int i = step - 1; i < size; i += step)
            if (sm_row(image, y)[i])
                return;
    for (int y = 0; y < image->shape.height && !sm_is_cancelled(cancel); y++)
        for (int i = step - 1; i < size; i += step)
            sm_row(image, y)[i] = UINT8_MAX;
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

void sm_reduce(const sm_image *to, const sm_image *from, const sm_cancel_token *cancel) {
    change c = {.to = to, .from = from};
    sm_cancellable_rows(cancel, to->shape.height, from->stride, reduce_rows, &c);
}

static void drop_from_rows(void *context, int first, int end) {
    const sm_image *image = context;
    const size_t kept = sm_pixel_size(image->shape),
                 step = kept + sm_dtype_size(image->shape.dtype);
    for (int y = first; y < end; y++)
        for (int x = 1; x < image->shape.width; x++)
            memmove(sm_row(image, y) + x * kept, sm_row(image, y) + x * step, kept);
}

void sm_pack_bits(uint8_t *to, const sm_image *image, int y) {
    const sm_image own = *image;
    const uint8_t *row = sm_row(&own, y);
    const bool bytes = sm_pixel_size(own.shape) == 1;
    for (int left = 0; left < own.shape.width; left += 8) {
        unsigned bits = 0;
        for (int x = left; x < SM_MIN(left + 8, own.shape.width); x++)
            bits |= (bytes ? row[x] != 0 : sm_mask_allows(&own, x, y)) << (7 - x % 8);
        *to++ = (uint8_t)bits;
    }
}

void sm_drop_band(sm_image *image, const sm_cancel_token *cancel) {
    image->shape.channels--;
    sm_cancellable_rows(cancel, image->shape.height, image->stride, drop_from_rows, image);
}

static void narrow_rows(void *context, int first, int end) {
    const sm_remap *r = context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < r->to.shape.width; x++)
            sm_remap_pixel(r, x, y);
}

bool sm_narrow(sm_image *image, const sm_cancel_token *cancel, sm_error *error) {
    sm_remap r = {SM_CONVERT, .from = *image,
                  .number = UINT8_MAX / sm_dtype_peak(image->shape.dtype)};
    sm_shape shape = image->shape;
    shape.dtype = SM_U8;
    const bool ok = sm_image_alloc(&r.to, shape, error);
    if (ok)
        sm_cancellable_rows(cancel, shape.height, image->stride, narrow_rows, &r);
    sm_image_free(image);
    *image = r.to;
    return ok;
}
