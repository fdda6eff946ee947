/* One channel from any picture, for the operations that need that. */
#pragma once

#include <math.h>

#include "kernels/primitives/flatten.h"
#include "kernels/primitives/mask.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

typedef enum {
    SM_GREY_8,     /* of a u8 or u16 picture */
    SM_GREY_FLOAT, /* of any type, on its own scale */
    SM_GREY_MASK,  /* 1 where a mask allows, and else 0 */
} sm_grey_kind;

/* BT.601, rounded as OpenCV's cvtColor rounds it. */
SM_SHARED uint32_t sm_luma(uint32_t red, uint32_t green, uint32_t blue) {
    return (9798 * red + 19235 * green + 3735 * blue + 16384) >> 15;
}

#define SM_LEVEL(name, T, white, on_white)                                                         \
    SM_SHARED uint32_t name(const T *p, int channels, bool has_alpha) {                            \
        const uint32_t alpha = has_alpha ? p[channels - 1] : (white);                              \
        if (alpha == (white))                                                                      \
            return channels < 3 ? p[0] : sm_luma(p[0], p[1], p[2]);                                \
        return channels < 3                                                                        \
                   ? on_white(p[0], alpha)                                                         \
                   : sm_luma(on_white(p[0], alpha), on_white(p[1], alpha), on_white(p[2], alpha)); \
    }

SM_LEVEL(sm_level_of_bytes, uint8_t, UINT8_MAX, sm_byte_on_white)
SM_LEVEL(sm_level_of_words, uint16_t, UINT16_MAX, sm_word_on_white)
#undef SM_LEVEL

/* A pixel of u8 or u16, laid on white and made grey. */
SM_SHARED uint32_t sm_level_of(const uint8_t *row, sm_shape shape, int x) {
    const int at = x * shape.channels;
    return shape.dtype == SM_U8
               ? sm_level_of_bytes(row + at, shape.channels, shape.alpha)
               : sm_level_of_words((const uint16_t *)row + at, shape.channels, shape.alpha);
}

/* A pixel of any type, laid on white and made grey. */
SM_SHARED double sm_grey_of(const uint8_t *row, sm_shape shape, int x) {
    const int at = x * shape.channels;
    if (shape.dtype == SM_U8 || shape.dtype == SM_U16)
        return sm_level_of(row, shape, x);
    double grey = sm_sample(row, shape.dtype, at);
    if (sm_colours(shape) > 1)
        grey = 0.299 * grey + 0.587 * sm_sample(row, shape.dtype, at + 1) +
               0.114 * sm_sample(row, shape.dtype, at + 2);
    if (shape.alpha)
        grey = sm_on_white(grey, sm_sample(row, shape.dtype, at + shape.channels - 1), shape.dtype);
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
    sm_row(to, y)[x] = (uint8_t)(from->shape.dtype == SM_U16 ? sm_word_to_byte(level) : level);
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
