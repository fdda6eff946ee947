/* The tiles that a drawing needs, scaled and on the lane. They are read a batch at a time. An entry
 * is a used tile at one level, and has the number level * tiles_used + tile. */
#pragma once

#include "kernels/ops/mosaic/plan.h"
#include "kernels/ops/mosaic/routines.h"

typedef struct {
    size_t offset; /* in `pixels` */
    uint8_t mean[3];
    bool is_wanted; /* it is there, or will be after the next sm_atlas_load */
} sm_atlas_entry;

typedef struct {
    sm_lane *lane;
    sm_tiles *tiles;
    const sm_mosaic_measurements *mosaic;
    uint8_t *pixels;
    size_t capacity, size; /* the second counts what is wanted */
    sm_atlas_entry *entries;

    int *missing; /* the numbers of those that are wanted and not there */
    int missing_count;
    struct sm_batch *batch, *lane_batch;
} sm_atlas;

/* The most that the tiles of so many cells of level 0, and of their quarters, take. */
size_t sm_atlas_capacity(sm_layout layout, size_t cells, size_t tiles);

/* What an atlas takes besides that, on the host or on the lane. */
size_t sm_atlas_overhead(sm_layout layout, size_t tiles);

/* Close it even if that fails. The lane's memory is the caller's to release. */
bool sm_atlas_open(sm_atlas *a, sm_lane *lane, sm_tiles *tiles,
                   const sm_mosaic_measurements *mosaic, size_t capacity);
void sm_atlas_close(sm_atlas *a);

static inline sm_atlas_entry *sm_entry_of(const sm_atlas *a, const struct sm_filled_cell *cell) {
    return &a->entries[cell->place.level * a->mosaic->tiles_used + cell->tile];
}

/* False if there is no room for the cell's tile. */
bool sm_atlas_want(sm_atlas *a, const struct sm_filled_cell *cell);
void sm_atlas_empty(sm_atlas *a);
bool sm_atlas_load(sm_atlas *a);
