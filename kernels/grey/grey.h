/* One channel from any picture, for the operations that need that. */
#pragma once

#include <math.h>

#include "kernels/lane.h"
#include "kernels/mask.h"

SM_BEGIN_C

typedef enum {
    SM_GREY_8,     /* of a u8 or u16 picture */
    SM_GREY_FLOAT, /* of any type, on its own scale */
    SM_GREY_MASK,  /* 1 where a mask allows, and else 0 */
} sm_grey_kind;

/* BT.601, rounded as OpenCV's cvtColor rounds it. Alpha plays no part. This takes u8 and u16. */
SM_SHARED uint32_t sm_level_of(const uint8_t *row, sm_shape shape, int x) {
    const int at = x * shape.channels, step = sm_colours(shape) > 1;
    uint32_t rgb[3];
    for (int c = 0; c < 3; c++)
        rgb[c] = shape.dtype == SM_U8 ? row[at + c * step] : ((const uint16_t *)row)[at + c * step];
    return step ? (9798 * rgb[0] + 19235 * rgb[1] + 3735 * rgb[2] + 16384) >> 15 : rgb[0];
}

/* And this, any type. */
SM_SHARED double sm_grey_of(const uint8_t *row, sm_shape shape, int x) {
    const int at = x * shape.channels;
    if (shape.dtype == SM_U8 || shape.dtype == SM_U16)
        return sm_level_of(row, shape, x);
    if (sm_colours(shape) == 1)
        return sm_sample(row, shape.dtype, at);
    const double grey = 0.299 * sm_sample(row, shape.dtype, at) +
                        0.587 * sm_sample(row, shape.dtype, at + 1) +
                        0.114 * sm_sample(row, shape.dtype, at + 2);
    return shape.dtype == SM_F64 ? grey : shape.dtype == SM_F32 ? (float)grey : rint(grey);
}

SM_SHARED void sm_grey_pixel(const sm_image *to, const sm_image *from, sm_grey_kind kind, int x,
                             int y) {
    if (kind == SM_GREY_MASK) {
        sm_row(to, y)[x] = sm_mask_allows(from, x, y);
        return;
    }
    if (kind == SM_GREY_FLOAT) {
        ((float *)sm_row(to, y))[x] = (float)sm_grey_of(sm_row(from, y), from->shape, x);
        return;
    }
    const uint32_t level = sm_level_of(sm_row(from, y), from->shape, x);
    sm_row(to, y)[x] = (uint8_t)(from->shape.dtype == SM_U16 ? (level + 128) / 257 : level);
}

static inline sm_shape sm_grey_shape(sm_shape shape, sm_grey_kind kind) {
    const sm_shape grey = {shape.width, shape.height, 1, kind == SM_GREY_FLOAT ? SM_F32 : SM_U8,
                           false};
    return grey;
}

/* Queues a new image on the lane, or gives `from` itself if that already is one of the kind. */
bool sm_make_grey(sm_lane *lane, sm_image *to, const sm_image *from, sm_grey_kind kind);

void sm_make_grey_cuda(sm_lane *lane, const sm_image *to, const sm_image *from, sm_grey_kind kind);

SM_END_C
