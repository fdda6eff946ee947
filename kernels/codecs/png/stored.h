/* A PNG's pixels as they are stored, and how they become whole samples. Both the host's decoder and
 * the device's use this. */
#pragma once

#include "kernels/runtime/image.h"

SM_BEGIN_C

typedef struct {
    int channels, depth; /* of the stored pixels; a palette's index is one channel */
    bool has_key;        /* one colour means transparent, and the image has alpha for that */
    uint16_t key[3];
} sm_png_storage;

/* Where stored pixels have at most 8 bits: the samples that each value stands for. */
typedef struct {
    uint8_t pixels[256][SM_MAX_CHANNELS];
} sm_png_lookup;

SM_SHARED int sm_png_pixel_bits(sm_png_storage s) {
    return s.channels * s.depth;
}

/* Without the filter's byte. */
SM_SHARED size_t sm_png_row_size(sm_png_storage s, int width) {
    return SM_CEIL_DIV((size_t)width * sm_png_pixel_bits(s), 8);
}

SM_SHARED unsigned sm_png_sample(const uint8_t *row, size_t index, int depth) {
    if (depth == 16)
        return row[2 * index] << 8 | row[2 * index + 1];
    return row[index * depth / 8] >> (8 - depth - index * depth % 8) & ((1U << depth) - 1);
}

/* Pixel `x` of a row whose pixels have more than 8 bits, with its alpha if there is a key. */
SM_SHARED void sm_png_spread_pixel(const sm_png_storage *s, const uint8_t *row, int x,
                                   uint8_t *to) {
    bool clear = true;
    for (int c = 0; c < s->channels + s->has_key; c++) {
        const unsigned value = c < s->channels
                                   ? sm_png_sample(row, (size_t)x * s->channels + c, s->depth)
                               : clear ? 0
                                       : UINT16_MAX;
        clear &= c < 3 && value == s->key[c];
        if (s->depth == 16)
            ((uint16_t *)to)[c] = (uint16_t)value;
        else
            to[c] = (uint8_t)value;
    }
}

SM_END_C
