#include "kernels/ops/mosaic/atlas.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/host.h"

enum { BATCH_TILES = 1024, BATCH_BYTES = 4 << 20, MOST_CACHED = 32 << 20 };
_Static_assert(BATCH_BYTES >= 3 * SM_MAX_TILE_SIZE * SM_MAX_TILE_SIZE, "a tile fits a batch");

struct sm_batch {
    sm_source sources[BATCH_TILES];
    uint8_t pixels[BATCH_BYTES];
};

static size_t entry_size(sm_layout layout, int level) {
    return sm_rgb_size(sm_tile_size_at(layout, level));
}

static size_t size_at_all_levels(sm_layout layout) {
    size_t size = 0;
    for (int level = 0; level <= layout.depth; level++)
        size += entry_size(layout, level);
    return size;
}

size_t sm_atlas_capacity(sm_layout layout, size_t cells, size_t tiles) {
    size_t by_cell = 0;
    for (int level = 0; level <= layout.depth; level++)
        by_cell = SM_MAX(by_cell, entry_size(layout, level) << 2 * level);
    return SM_MIN(cells * by_cell, tiles * size_at_all_levels(layout));
}

static size_t cached_capacity(const sm_mosaic_plan *p) {
    return SM_MIN(p->tile_count * size_at_all_levels(p->layout), MOST_CACHED);
}

static size_t entries_size(const sm_mosaic_plan *p) {
    return (p->layout.depth + 1) * sizeof(sm_atlas_entry) * p->tile_count;
}

size_t sm_atlas_memory(const sm_mosaic_plan *p, size_t capacity) {
    return sizeof(struct sm_batch) + SM_MAX(capacity, cached_capacity(p));
}

size_t sm_atlas_host_memory(const sm_mosaic_plan *p) {
    return sizeof(struct sm_batch) + 2 * entries_size(p);
}

static sm_atlas_index *make_index(const sm_atlas *a) {
    sm_atlas_index *index = calloc(1, sizeof *index + entries_size(&a->mosaic->plan));
    if (!index)
        (void)sm_fail_memory(&a->lane->error);
    return index;
}

static void start_cached(sm_cached *entry, void *atlas) {
    entry->host = make_index(atlas);
}

/* The top bit of its variant tells it from the tiles' features. It leaves those most of the cache.
 */
static bool take_cached(sm_atlas *a) {
    const sm_layout l = a->mosaic->plan.layout;
    const size_t capacity = cached_capacity(&a->mosaic->plan);
    const sm_cache_key key = {a->tiles->set.id, a->tiles->set.version,
                              UINT64_C(1) << 63 | (uint64_t)l.tile.width << 32 |
                                  (uint64_t)l.tile.height << 16 | l.gap << 4 | l.depth};
    if (!key.owner || capacity < a->capacity ||
        capacity > sm_cache_limit(a->lane->device->cache) / 4)
        return false;
    sm_cached *cached = sm_cache_take(a->lane, key, capacity, start_cached, a);
    if (!cached || atomic_exchange(&((sm_atlas_index *)cached->host)->is_taken, true)) {
        sm_cache_give(a->lane, cached);
        return false;
    }
    a->cached = cached;
    a->pixels = cached->data;
    a->index = cached->host;
    a->capacity = capacity;
    return true;
}

bool sm_atlas_open(sm_atlas *a, sm_lane *lane, sm_tiles *tiles,
                   const sm_mosaic_measurements *mosaic, size_t capacity) {
    *a = (sm_atlas){lane, tiles, mosaic, .capacity = capacity};
    if (!take_cached(a) && (a->pixels = sm_lane_alloc(lane, capacity)))
        a->index = make_index(a);
    a->lane_batch = sm_lane_alloc(lane, sizeof *a->lane_batch);
    a->batch = sm_host_alloc(sizeof *a->batch);
    a->missing = calloc(mosaic->tiles_used, (mosaic->plan.layout.depth + 1) * sizeof *a->missing);
    return sm_lane_ok(lane) && ((a->batch && a->missing) || sm_fail_memory(&lane->error));
}

/* After a failure, tiles that are wanted may never have come. */
void sm_atlas_close(sm_atlas *a) {
    if (a->cached) {
        if (!sm_lane_wait(a->lane))
            sm_atlas_empty(a);
        atomic_store(&a->index->is_taken, false);
        sm_cache_give(a->lane, a->cached);
    } else {
        free(a->index);
    }
    sm_host_free(a->batch);
    free(a->missing);
}

bool sm_atlas_want(sm_atlas *a, const struct sm_filled_cell *cell) {
    sm_atlas_entry *entry = sm_entry_of(a, cell->place.level, cell->tile);
    if (!entry->is_wanted) {
        *entry = (sm_atlas_entry){a->index->size, .is_wanted = true};
        a->missing[a->missing_count++] = cell->place.level * a->mosaic->tiles_used + cell->tile;
        a->index->size += entry_size(a->mosaic->plan.layout, cell->place.level);
    }
    return a->index->size <= a->capacity;
}

void sm_atlas_empty(sm_atlas *a) {
    memset(a->index->entries, 0, entries_size(&a->mosaic->plan));
    a->index->size = a->missing_count = 0;
}

/* A batch has tiles of one level. */
typedef struct {
    sm_atlas *atlas;
    int level;
    const int *next; /* in `missing` */
    int waiting;
    uint32_t waiting_size;
} loading;

static void scale_batch(loading *l) {
    const sm_atlas *a = l->atlas;
    const sm_extent size = sm_tile_size_at(a->mosaic->plan.layout, l->level);
    sm_lane_copy(a->lane, a->lane_batch, a->batch,
                 offsetof(struct sm_batch, pixels) + l->waiting_size);
    sm_routines_for(a->lane)->scale(a->lane, a->pixels, size, a->lane_batch->sources, l->waiting,
                                    a->lane_batch->pixels);
    sm_lane_wait(a->lane);
    sm_lane_go_on(a->lane);
    l->waiting = 0;
    l->waiting_size = 0;
}

static void take_tile(void *context, const sm_tile *tile) {
    loading *l = context;
    const sm_atlas *a = l->atlas;
    const sm_layout layout = a->mosaic->plan.layout;
    const sm_image whole = sm_tile_image(tile->pixels, tile->size),
                   part = sm_part_of(&whole, sm_central_part(tile->size, layout.tile));
    const sm_extent size = {part.shape.width, part.shape.height};
    sm_atlas_entry *entry = sm_entry_of(a, l->level, *l->next++ % a->mosaic->tiles_used);
    if (l->waiting == BATCH_TILES || l->waiting_size + sm_rgb_size(size) > BATCH_BYTES)
        scale_batch(l);
    sm_patches_in_cell(entry->mean, tile, layout.tile, 1);
    a->batch->sources[l->waiting++] = (sm_source){l->waiting_size, size, entry->offset};
    for (int y = 0; y < size.height; y++, l->waiting_size += 3 * size.width)
        memcpy(a->batch->pixels + l->waiting_size, sm_row(&part, y), 3 * (size_t)size.width);
}

static bool load_level(loading *l, const int *end) {
    const sm_atlas *a = l->atlas;
    const int used = a->mosaic->tiles_used;
    l->level = *l->next / used;
    while (l->next < end && *l->next / used == l->level) {
        int64_t ids[SM_TILES_AT_ONCE] = {0};
        int count = 0;
        for (const int *at = l->next;
             count < SM_TILES_AT_ONCE && at < end && *at / used == l->level;)
            ids[count++] = sm_used_tiles(a->mosaic)[*at++ % used].id;
        if (!sm_lane_go_on(a->lane) ||
            !a->tiles->read_some(a->tiles, ids, count, take_tile, l, &a->lane->error))
            return false;
    }
    scale_batch(l);
    return sm_lane_ok(a->lane);
}

static int compare_numbers(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

bool sm_atlas_load(sm_atlas *a) {
    const int *end = a->missing + a->missing_count;
    loading l = {a, .next = a->missing};
    qsort(a->missing, a->missing_count, sizeof *a->missing, compare_numbers);
    a->missing_count = 0;
    while (l.next < end && load_level(&l, end)) {
    }
    return sm_lane_ok(a->lane);
}
