/* The tiles that a drawing needs, scaled and on the lane. They are read a batch at a time.
 *
 * A device caches one small atlas for each library and layout, so a mosaic that is made again with
 * other settings reads few tiles. One drawing has it at a time; any other makes its own. */
#pragma once

#include <stdatomic.h>

#include "kernels/ops/mosaic/plan.h"
#include "kernels/ops/mosaic/routines.h"
#include "kernels/runtime/cache.h"

/* A tile at one level. */
typedef struct {
    size_t offset; /* in the pixels */
    uint8_t mean[3];
    bool is_wanted; /* it is there, or will be after the next sm_atlas_load */
} sm_atlas_entry;

typedef struct {
    atomic_bool is_taken;
    size_t size;              /* of all that is wanted */
    sm_atlas_entry entries[]; /* by level, and then by the tile's index in its set */
} sm_atlas_index;

typedef struct {
    sm_lane *lane;
    sm_tiles *tiles;
    const sm_mosaic_measurements *mosaic;
    sm_cached *cached; /* which owns the next two; or NULL */
    uint8_t *pixels;
    sm_atlas_index *index;
    size_t capacity;

    int *missing; /* what is wanted and not there, as level * tiles_used + the used tile */
    int missing_count;
    struct sm_batch *batch, *lane_batch;
} sm_atlas;

/* The most that the tiles of so many cells of level 0, and of their quarters, take. */
size_t sm_atlas_capacity(sm_layout layout, size_t cells, size_t tiles);

/* The most that an atlas of that capacity takes on the lane, and on the host. */
size_t sm_atlas_memory(const sm_mosaic_plan *p, size_t capacity);
size_t sm_atlas_host_memory(const sm_mosaic_plan *p);

/* Close it even if that fails. The lane's memory is the caller's to release. */
bool sm_atlas_open(sm_atlas *a, sm_lane *lane, sm_tiles *tiles,
                   const sm_mosaic_measurements *mosaic, size_t capacity);

/* Takes one that is all zero. */
void sm_atlas_close(sm_atlas *a);

static inline sm_atlas_entry *sm_entry_of(const sm_atlas *a, int level, int used_tile) {
    return &a->index->entries[(size_t)level * a->mosaic->plan.tile_count +
                              sm_used_tiles(a->mosaic)[used_tile].index];
}

/* False if there is no room for the cell's tile. The atlas must then be emptied. */
bool sm_atlas_want(sm_atlas *a, const struct sm_filled_cell *cell);
void sm_atlas_empty(sm_atlas *a);
bool sm_atlas_load(sm_atlas *a);
