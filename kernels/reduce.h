/* How a picture loses its alpha or its depth, for a format that can't hold them. */
#pragma once

#include "kernels/image.h"

/* Channel `c` of pixel `x` in a row of u8 or u16 samples, laid on white and rounded to `dtype`. */
SM_SHARED uint32_t sm_reduced_sample(const uint8_t *row, sm_shape from, sm_dtype dtype, int x,
                                     int c) {
    const bool deep = from.dtype == SM_U16;
    const int first = x * from.channels, last = first + from.channels - 1;
    const uint32_t white = deep ? UINT16_MAX : UINT8_MAX;
    uint32_t value = deep ? ((const uint16_t *)row)[first + c] : row[first + c];
    if (from.alpha) {
        const uint32_t alpha = deep ? ((const uint16_t *)row)[last] : row[last];
        const uint32_t shade = (white - value) * alpha + white / 2;
        value = white - (deep ? shade / UINT16_MAX : shade / UINT8_MAX);
    }
    return deep && dtype == SM_U8 ? (value + 128) / 257 : value;
}
