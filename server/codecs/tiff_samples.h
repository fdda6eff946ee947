/* What a TIFF's samples are, and turning those that images don't have into those that they do. */
#pragma once

#include "kernels/runtime/image.h"

typedef struct {
    int bits, format;
    const uint16_t *palette[3]; /* if the first sample is an index */
    int palette_peak;
} sm_tiff_samples;

/* The type that holds them, or SM_DTYPE_COUNT. */
sm_dtype sm_tiff_dtype(const sm_tiff_samples *samples);

/* Where a row of a strip or tile lies, and which of its samples are wanted. */
typedef struct {
    const uint8_t *data;
    int pixels;
    int step;         /* samples in a stored pixel */
    int first, taken; /* which sample of a whole pixel its first is, and how many to take */
    int skipped;      /* before the last that is taken */
} sm_tiff_row;

/* Puts them among the pixels that begin at `to`, which are of `shape`. */
void sm_tiff_place(const sm_tiff_samples *samples, sm_tiff_row row, uint8_t *to, sm_shape shape);
