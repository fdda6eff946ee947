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

/* BT.601, rounded as OpenCV's cvtColor rounds it. Alpha plays no part. */
SM_SHARED float sm_grey_of(const uint8_t *row, sm_shape shape, int x) {
    const int at = x * shape.channels;
    if (sm_colours(shape) == 1)
        return (float)sm_sample(row, shape.dtype, at);
    if (shape.dtype == SM_U8 || shape.dtype == SM_U16) {
        uint32_t rgb[3];
        for (int c = 0; c < 3; c++)
            rgb[c] = shape.dtype == SM_U8 ? row[at + c] : ((const uint16_t *)row)[at + c];
        const uint32_t grey = (9798 * rgb[0] + 19235 * rgb[1] + 3735 * rgb[2] + 16384) >> 15;
        return (float)grey;
    }
    const double grey = 0.299 * sm_sample(row, shape.dtype, at) +
                        0.587 * sm_sample(row, shape.dtype, at + 1) +
                        0.114 * sm_sample(row, shape.dtype, at + 2);
    return (float)(sm_dtype_is_float(shape.dtype) ? grey : rint(grey));
}

SM_SHARED void sm_grey_pixel(const sm_image *to, const sm_image *from, sm_grey_kind kind, int x,
                             int y) {
    if (kind == SM_GREY_MASK) {
        sm_row(to, y)[x] = sm_mask_allows(from, x, y);
        return;
    }
    const float grey = sm_grey_of(sm_row(from, y), from->shape, x);
    if (kind == SM_GREY_FLOAT)
        ((float *)sm_row(to, y))[x] = grey;
    else
        sm_row(to, y)[x] =
            (uint8_t)(from->shape.dtype == SM_U16 ? ((int)grey + 128) / 257 : (int)grey);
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
