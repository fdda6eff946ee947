/* How a picture loses its alpha or its depth, for a format or an operation that can't hold them. */
#pragma once

#include <math.h>

#include "kernels/runtime/image.h"

/* A sample of any type, laid on white. An integer is rounded. */
SM_SHARED double sm_on_white(double value, double alpha, sm_dtype dtype) {
    const double white = sm_dtype_peak(dtype);
    if (alpha >= white)
        return value;
    const double shade = alpha > 0 ? (white - value) * alpha / white : 0;
    return white - (sm_dtype_is_float(dtype) ? shade : rint(shade));
}

/* The nearest u8 to a sample of u16. */
SM_SHARED uint32_t sm_word_to_byte(uint32_t value) {
    return (value + 128) / 257;
}

/* Sample `index` of a row of u8 or u16, as u8. */
SM_SHARED uint32_t sm_byte_sample(const uint8_t *row, sm_dtype dtype, int index) {
    return dtype == SM_U8 ? row[index] : sm_word_to_byte(((const uint16_t *)row)[index]);
}

/* A sample of u8, or of u16, laid on white without floats. */
SM_SHARED uint32_t sm_byte_on_white(uint32_t value, uint32_t alpha) {
    return UINT8_MAX - ((UINT8_MAX - value) * alpha + UINT8_MAX / 2) / UINT8_MAX;
}

SM_SHARED uint32_t sm_word_on_white(uint32_t value, uint32_t alpha) {
    return UINT16_MAX - ((UINT16_MAX - value) * alpha + UINT16_MAX / 2) / UINT16_MAX;
}

/* Channel `c` of pixel `x` in a row of u8 or u16 samples, laid on white and rounded to `dtype`. */
SM_SHARED uint32_t sm_reduced_sample(const uint8_t *row, sm_shape from, sm_dtype dtype, int x,
                                     int c) {
    const bool deep = from.dtype == SM_U16;
    const int first = x * from.channels, last = first + from.channels - 1;
    uint32_t value = deep ? ((const uint16_t *)row)[first + c] : row[first + c];
    if (from.alpha)
        value = deep ? sm_word_on_white(value, ((const uint16_t *)row)[last])
                     : sm_byte_on_white(value, row[last]);
    return deep && dtype == SM_U8 ? sm_word_to_byte(value) : value;
}
