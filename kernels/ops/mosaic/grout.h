/* Moves a mosaic's cells apart, and fills the gaps between them. */
#pragma once

#include "kernels/runtime/image.h"

SM_BEGIN_C

typedef struct {
    sm_image to;   /* RGB, with alpha if `colour` is not opaque */
    sm_image from; /* RGB */
    int size, gap;
    uint8_t colour[4];
} sm_grouting;

SM_SHARED void sm_grout_pixel(const sm_grouting *g, int x, int y) {
    const int pitch = g->size + g->gap;
    const bool in_gap = x % pitch >= g->size || y % pitch >= g->size;
    const uint8_t *from =
        in_gap ? g->colour
               : sm_row(&g->from, y - y / pitch * g->gap) + 3 * (x - x / pitch * g->gap);
    uint8_t *to = sm_row(&g->to, y) + x * g->to.shape.channels;
    for (int c = 0; c < g->to.shape.channels; c++)
        to[c] = c < 3 || in_gap ? from[c] : UINT8_MAX;
}

SM_END_C
