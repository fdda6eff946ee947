#include "kernels/ops/mosaic/atlas.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/host.h"

enum { BATCH_TILES = 1024, BATCH_BYTES = 4 << 20 };
_Static_assert(BATCH_BYTES >= 3 * SM_MAX_TILE_SIZE * SM_MAX_TILE_SIZE, "a tile fits a batch");

struct sm_batch {
    sm_source sources[BATCH_TILES];
    uint8_t pixels[BATCH_BYTES];
};

static size_t entry_size(sm_layout layout, int level) {
    return sm_rgb_size(sm_tile_size_at(layout, level));
}

size_t sm_atlas_capacity(sm_layout layout, size_t cells, size_t tiles) {
    size_t by_cell = 0, by_tile = 0;
    for (int level = 0; level <= layout.depth; level++) {
        by_cell = SM_MAX(by_cell, entry_size(layout, level) << 2 * level);
        by_tile += entry_size(layout, level);
    }
    return SM_MIN(cells * by_cell, tiles * by_tile);
}

size_t sm_atlas_overhead(sm_layout layout, size_t tiles) {
    return sizeof(struct sm_batch) +
           (layout.depth + 1) * tiles * (sizeof(sm_atlas_entry) + 2 * sizeof(int));
}

static size_t entry_count(const sm_atlas *a) {
    return (size_t)(a->mosaic->plan.layout.depth + 1) * a->mosaic->tiles_used;
}

bool sm_atlas_open(sm_atlas *a, sm_lane *lane, sm_tiles *tiles,
                   const sm_mosaic_measurements *mosaic, size_t capacity) {
    *a = (sm_atlas){lane, tiles, mosaic, sm_lane_alloc(lane, capacity), .capacity = capacity};
    a->lane_batch = sm_lane_alloc(lane, sizeof *a->lane_batch);
    a->batch = sm_host_alloc(sizeof *a->batch);
    a->entries = calloc(entry_count(a), sizeof *a->entries);
    a->missing = calloc(entry_count(a), sizeof *a->missing);
    return sm_lane_ok(lane) &&
           ((a->batch && a->entries && a->missing) || sm_fail_memory(&lane->error));
}

void sm_atlas_close(sm_atlas *a) {
    sm_host_free(a->batch);
    free(a->entries);
    free(a->missing);
}

bool sm_atlas_want(sm_atlas *a, const struct sm_filled_cell *cell) {
    sm_atlas_entry *entry = sm_entry_of(a, cell);
    if (!entry->is_wanted) {
        entry->is_wanted = true;
        a->missing[a->missing_count++] = (int)(entry - a->entries);
        a->size += entry_size(a->mosaic->plan.layout, cell->place.level);
    }
    return a->size <= a->capacity;
}

void sm_atlas_empty(sm_atlas *a) {
    memset(a->entries, 0, entry_count(a) * sizeof *a->entries);
    a->size = a->missing_count = 0;
}

/* Entries of one level go into the atlas one after another, from `offset` on. */
typedef struct {
    sm_atlas *atlas;
    int level;
    const int *next; /* in `missing` */
    size_t offset;   /* of the first that waits */
    int waiting;
    uint32_t waiting_size;
} loading;

static void scale_batch(loading *l) {
    const sm_atlas *a = l->atlas;
    const sm_extent size = sm_tile_size_at(a->mosaic->plan.layout, l->level);
    sm_lane_copy(a->lane, a->lane_batch, a->batch,
                 offsetof(struct sm_batch, pixels) + l->waiting_size);
    sm_routines_for(a->lane)->scale(a->lane, a->pixels + l->offset, size, a->lane_batch->sources,
                                    l->waiting, a->lane_batch->pixels);
    sm_lane_wait(a->lane);
    sm_lane_go_on(a->lane);
    l->offset += l->waiting * sm_rgb_size(size);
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
    sm_atlas_entry *entry = &a->entries[*l->next++];
    if (l->waiting == BATCH_TILES || l->waiting_size + sm_rgb_size(size) > BATCH_BYTES)
        scale_batch(l);
    entry->offset = l->offset + l->waiting * entry_size(layout, l->level);
    sm_patches_in_cell(entry->mean, tile, layout.tile, 1);
    a->batch->sources[l->waiting++] = (sm_source){l->waiting_size, size};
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
    loading l = {a, .next = a->missing, .offset = a->size};
    for (const int *number = a->missing; number < end; number++)
        l.offset -= entry_size(a->mosaic->plan.layout, *number / a->mosaic->tiles_used);
    qsort(a->missing, a->missing_count, sizeof *a->missing, compare_numbers);
    a->missing_count = 0;
    while (l.next < end && load_level(&l, end)) {
    }
    return sm_lane_ok(a->lane);
}
