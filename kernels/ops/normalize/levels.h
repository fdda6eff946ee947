/* Each colour looked up in a table of its own. Alpha stays. */
#pragma once

#include "kernels/runtime/image.h"

SM_BEGIN_C

typedef struct {
    sm_image to, from; /* of one shape, in u8 or u16 */
    const uint16_t *tables[3];
} sm_levels;

SM_SHARED void sm_level_pixel(const sm_levels *l, int x, int y) {
    const sm_shape shape = l->to.shape;
    const uint8_t *from = sm_row(&l->from, y);
    uint8_t *to = sm_row(&l->to, y);
    for (int c = 0, at = x * shape.channels; c < shape.channels; c++, at++) {
        const int old = shape.dtype == SM_U8 ? from[at] : ((const uint16_t *)from)[at],
                  level = c < sm_colours(shape) ? l->tables[c][old] : old;
        if (shape.dtype == SM_U8)
            to[at] = (uint8_t)level;
        else
            ((uint16_t *)to)[at] = (uint16_t)level;
    }
}

SM_END_C
