#include "server/codecs/tiff_samples.h"

#include <math.h>
#include <string.h>
#include <tiff.h>

sm_dtype sm_tiff_dtype(const sm_tiff_samples *s) {
    if (s->format == SAMPLEFORMAT_IEEEFP)
        return s->bits == 16 || s->bits == 32 ? SM_F32 : s->bits == 64 ? SM_F64 : SM_DTYPE_COUNT;
    if (s->format == SAMPLEFORMAT_INT)
        return s->bits == 8    ? SM_S8
               : s->bits == 16 ? SM_S16
               : s->bits == 32 ? SM_S32
                               : SM_DTYPE_COUNT;
    if (s->bits == 0 || (s->format != SAMPLEFORMAT_UINT && s->format != SAMPLEFORMAT_VOID))
        return SM_DTYPE_COUNT;
    return s->bits <= 8 ? SM_U8 : s->bits <= 16 ? SM_U16 : s->bits == 32 ? SM_F64 : SM_DTYPE_COUNT;
}

/* libtiff has put whole bytes in the host's order. Other sizes run from the highest bit. */
static uint32_t number_at(const uint8_t *row, size_t index, int bits) {
    uint32_t number = 0;
    const size_t start = index * bits, end = start + bits;
    if (bits % 8 == 0) {
        memcpy(&number, row + start / 8, bits / 8);
        return number;
    }
    for (size_t i = start / 8; i < SM_CEIL_DIV(end, 8); i++)
        number = number << 8 | row[i];
    return number >> -end % 8 & ((1U << bits) - 1);
}

static double from_half(uint32_t half) {
    const int exponent = (int)(half >> 10 & 31), fraction = (int)(half & 1023);
    const double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                        : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                       : ldexp(fraction, -24);
    return half >> 15 ? -size : size;
}

/* White stays white. */
static void widen(const sm_tiff_samples *s, sm_tiff_row row, uint8_t *to, sm_shape shape) {
    const double peak = sm_dtype_peak(shape.dtype), factor = peak / (ldexp(1, s->bits) - 1),
                 rounding = sm_dtype_is_float(shape.dtype) ? 0 : 0.5;
    const bool indexed = s->palette[0];
    for (int x = 0; x < row.pixels; x++) {
        for (int i = 0; i < row.taken; i++) {
            const uint32_t number = number_at(
                row.data, (size_t)x * row.step + i + (i == row.taken - 1 ? row.skipped : 0),
                s->bits);
            const int sample = row.first + i, at = x * shape.channels;
            if (indexed && sample == 0)
                for (int c = 0; c < 3; c++)
                    sm_set_sample(to, shape.dtype, at + c,
                                  s->palette[c][number] * peak / s->palette_peak + rounding);
            else
                sm_set_sample(to, shape.dtype, at + sample + 2 * indexed,
                              s->format == SAMPLEFORMAT_IEEEFP ? from_half(number)
                                                               : number * factor + rounding);
        }
    }
}

void sm_tiff_place(const sm_tiff_samples *s, sm_tiff_row row, uint8_t *to, sm_shape shape) {
    const size_t sample = sm_dtype_size(shape.dtype), pixel = sm_pixel_size(shape);
    const bool widens = s->palette[0] || s->bits != 8 * (int)sample;
    if (widens)
        widen(s, row, to, shape);
    else if (row.step == shape.channels)
        memcpy(to, row.data, row.pixels * pixel);
    else
        for (int x = 0; x < row.pixels; x++)
            memcpy(to + x * pixel + row.first * sample, row.data + x * sample * row.step,
                   row.taken * sample);
    for (int x = 0; row.skipped && !widens && x < row.pixels; x++)
        memcpy(to + (x + 1) * pixel - sample,
               row.data + sample * ((size_t)x * row.step + row.taken - 1 + row.skipped), sample);
}
