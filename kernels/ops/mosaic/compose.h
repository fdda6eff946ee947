/* The pixels of a mosaic, or of a part of one, for both back ends. */
#pragma once

#include "kernels/ops/mosaic/colours.h"
#include "kernels/runtime/orientation.h"

/* What a cell shows. */
typedef struct {
    size_t offset; /* of its tile in the atlas */
    int16_t shift[3];
    uint8_t level;
    bool mirrored;
} sm_placement;

enum { SM_FULL_OVERLAY = 1 << 12 };

/* The picture that is laid over the tiles. It is no larger than the mosaic. */
typedef struct {
    sm_image picture;
    int64_t step_x, step_y; /* in its pixels << 32, for one of the mosaic's */
    int strength;           /* up to SM_FULL_OVERLAY */
} sm_overlay;

typedef struct {
    sm_image to; /* RGB, with alpha if `background` is not opaque */
    sm_point at; /* of its corner in the mosaic */
    sm_layout layout;
    sm_rectangle covered;           /* the cells of the highest level that it touches */
    const sm_placement *placements; /* for each of those, row by row */
    const uint8_t *atlas;
    sm_overlay overlay;
    uint8_t background[4];
} sm_composition;

/* One row of one cell, with the gap after it. */
typedef struct {
    int left, right, end; /* the tile's pixels end at `right`, and the gap at `end` */
    const uint8_t *pixels;
    int step;
    int16_t shift[3];
} sm_stretch;

/* The stretch that has pixel (x, y) of the mosaic. */
SM_SHARED sm_stretch sm_stretch_at(const sm_composition *c, int x, int y) {
    const sm_layout l = c->layout;
    const int column = sm_cell_index(x, sm_pitch_of(l).width, l.depth),
              row = sm_cell_index(y, sm_pitch_of(l).height, l.depth);
    const sm_placement p =
        c->placements[(row - c->covered.y) * c->covered.width + column - c->covered.x];
    const sm_cell cell = {column >> (l.depth - p.level), row >> (l.depth - p.level), p.level};
    const sm_rectangle box = sm_cell_box(l, cell);
    const int width = sm_tile_size_at(l, p.level).width;
    const bool in_gap = y - box.y >= box.height;
    const int first = in_gap ? 0 : (y - box.y) * width + (p.mirrored ? width - 1 : 0);
    const sm_stretch s = {box.x,
                          in_gap ? box.x : box.x + box.width,
                          box.x + box.width + l.gap,
                          c->atlas + p.offset + 3 * first,
                          p.mirrored ? -3 : 3,
                          {p.shift[0], p.shift[1], p.shift[2]}};
    return s;
}

/* Where the middle of a mosaic's pixel lies among `count` of the picture's, in 256ths. */
SM_SHARED int sm_overlay_position(int pixel, int64_t step, int count) {
    const int position = (int)(((2 * pixel + 1) * step + (1 << 24)) >> 25) - 128;
    return SM_CLAMP(position, 0, 256 * (count - 1));
}

/* The picture is enlarged bilinearly. */
SM_SHARED void sm_lay_over(uint8_t *rgb, const sm_overlay *o, int x, int y) {
    const sm_shape shape = o->picture.shape;
    const int u = sm_overlay_position(x, o->step_x, shape.width),
              v = sm_overlay_position(y, o->step_y, shape.height);
    sm_colour_sum sum = {{0}};
    SM_UNROLLED
    for (int i = 0; i < 4; i++)
        sm_add_pixel(
            &sum, sm_row(&o->picture, (v + i / 2 * 255) >> 8), shape, (u + i % 2 * 255) >> 8,
            (uint64_t)(i % 2 ? u & 255 : 256 - (u & 255)) * (i / 2 ? v & 255 : 256 - (v & 255)));
    SM_UNROLLED
    for (int c = 0; c < 3; c++)
        rgb[c] =
            (uint8_t)((((uint32_t)sum.rgb[c] >> 8) * o->strength +
                       256U * rgb[c] * (SM_FULL_OVERLAY - o->strength) + 128 * SM_FULL_OVERLAY) /
                      (256 * SM_FULL_OVERLAY));
}

/* Writes `channels` bytes: pixel (x, y) of the mosaic, which is in the stretch. */
SM_SHARED void sm_compose_pixel(uint8_t *to, int channels, const sm_composition *c,
                                const sm_stretch *s, int x, int y) {
    const bool in_gap = x >= s->right;
    SM_UNROLLED
    for (int i = 0; i < 3; i++)
        to[i] = in_gap ? c->background[i]
                       : (uint8_t)SM_CLAMP(s->pixels[(x - s->left) * s->step + i] + s->shift[i], 0,
                                           255);
    if (channels == 4)
        to[3] = in_gap ? c->background[3] : UINT8_MAX;
    if (c->overlay.strength > 0 && !in_gap)
        sm_lay_over(to, &c->overlay, x, y);
}
