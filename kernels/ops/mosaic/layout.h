/* Where a mosaic's cells lie, for both back ends.
 *
 * A cell of level n is one of a grid with 2^n times as many columns and rows as the mosaic's own.
 * Each cell has the gap after it, and a cell's four quarters share out its place, gap included. */
#pragma once

#include "kernels/ops/mosaic/tiles.h"

enum { SM_MAX_DEPTH = 3 };

typedef struct {
    int column, row, level;
} sm_cell;

typedef struct {
    sm_extent tile; /* the size of a cell of level 0 */
    int gap;
    int depth; /* the highest level */
} sm_layout;

/* From one cell of level 0 to the next. */
SM_SHARED sm_extent sm_pitch_of(sm_layout l) {
    const sm_extent pitch = {l.tile.width + l.gap, l.tile.height + l.gap};
    return pitch;
}

/* The first pixel of a column or a row. */
SM_SHARED int sm_cell_start(int index, int pitch, int level) {
    return (int)((int64_t)index * pitch >> level);
}

/* The column or the row that has a pixel. */
SM_SHARED int sm_cell_index(int pixel, int pitch, int level) {
    return (((pixel + 1) << level) - 1) / pitch;
}

SM_SHARED sm_rectangle sm_cell_box(sm_layout l, sm_cell c) {
    const sm_extent pitch = sm_pitch_of(l);
    const int x = sm_cell_start(c.column, pitch.width, c.level),
              y = sm_cell_start(c.row, pitch.height, c.level);
    const sm_rectangle box = {x, y, sm_cell_start(c.column + 1, pitch.width, c.level) - l.gap - x,
                              sm_cell_start(c.row + 1, pitch.height, c.level) - l.gap - y};
    return box;
}

/* The size to which a level's tiles are scaled. Where the pitch does not divide evenly, some cells
 * are a pixel smaller, and cut that off. */
SM_SHARED sm_extent sm_tile_size_at(sm_layout l, int level) {
    const sm_extent pitch = sm_pitch_of(l), size = {((pitch.width - 1) >> level) + 1 - l.gap,
                                                    ((pitch.height - 1) >> level) + 1 - l.gap};
    return size;
}
