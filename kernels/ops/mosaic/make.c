/* A mosaic from start to end: features, then choices, then the picture. */
#include <stdlib.h>
#include <string.h>

#include "kernels/ops/mosaic/parts.h"
#include "kernels/runtime/cache.h"

static size_t patches_size(const sm_mosaic_plan *p, size_t count) {
    return count * 3 * p->grid.cuts * p->grid.cuts;
}

static size_t features_size(const sm_mosaic_plan *p, size_t count) {
    return count * sm_feature_size(p->metric, p->grid.cuts);
}

/* The tiles' features, and after them their norms. */
static size_t cached_size(const sm_mosaic_plan *p) {
    const size_t candidates = (size_t)p->tile_count * p->ways;
    return features_size(p, candidates) + candidates * sizeof(uint32_t);
}

static bool is_limited(const sm_mosaic_plan *p) {
    return p->uses < sm_cell_count(p);
}

/* Under a limit, cells compete for tiles, and each may have its row of costs gone through again and
 * again. How often depends on the picture, so each pair is charged as a hard case. */
static double choosing_work(const sm_mosaic_plan *p) {
    enum { FEATURE_PASSES = 16, GREEDY_PAIR = 64, AUCTION_PAIR = 1024 };
    const double cells = sm_cell_count(p), size = (double)features_size(p, 1);
    const double pair =
        size * p->ways / (p->metric == SM_EUCLIDEAN ? 2 : 4) + (!is_limited(p) ? 0
                                                                : p->optimal   ? AUCTION_PAIR
                                                                               : GREEDY_PAIR);
    return FEATURE_PASSES * size * (cells + p->tile_count * p->ways) + cells * p->tile_count * pair;
}

void sm_size_mosaic(sm_call *call, const sm_mosaic_plan *p) {
    const size_t cells = sm_cell_count(p), listing = patches_size(p, p->tile_count);
    const bool greedy = is_limited(p) && !p->optimal;
    const size_t assigning = greedy          ? sm_greedy_memory(p, false)
                             : is_limited(p) ? sm_auction_memory(p)
                                             : 0;
    const size_t by_cell =
        patches_size(p, cells) + features_size(p, cells) + cells * sizeof(sm_choice);
    call->scratch =
        SM_MIB + by_cell + cached_size(p) + SM_MAX(listing, SM_MAX(assigning, sm_laying_memory(p)));
    call->work = sm_call_passes(call, 1) + choosing_work(p);
    call->text = cells * (SM_CELL_TEXT + SM_ORDINARY_NAME);
    call->host_scratch = by_cell + sm_measurements_memory(p) + listing +
                         (2 * SM_ORDINARY_NAME + 64) * (size_t)p->tile_count + sm_laying_memory(p) +
                         (greedy ? sm_greedy_memory(p, true) + cached_size(p) : 0);
}

void *sm_mosaic_array(const sm_mosaic *m, size_t count, size_t size) {
    void *array = sm_lane_ok(m->lane) ? calloc(count, size) : NULL;
    if (!array && sm_lane_ok(m->lane))
        (void)sm_fail_memory(&m->lane->error);
    return array;
}

typedef struct {
    const sm_mosaic *mosaic;
    sm_tiles *tiles;
    uint8_t *patches;
    sm_label *labels;
    sm_buffer names;
    size_t count;
} loading;

static void load_tile(void *context, const sm_tile *tile) {
    loading *l = context;
    const sm_mosaic_plan *p = l->mosaic->plan;
    memcpy(l->patches + patches_size(p, l->count), tile->patches + sm_patches_offset(p->grid.cuts),
           patches_size(p, 1));
    l->labels[l->count++] = (sm_label){tile->id, p->tile_count * sizeof *l->labels + l->names.size};
    if (!sm_buffer_append(&l->names, tile->name, strlen(tile->name) + 1))
        (void)sm_fail_memory(&l->mosaic->lane->error);
    else if (l->count % 256 == 0)
        sm_lane_go_on(l->mosaic->lane);
}

/* Returns the block of labels, or NULL. */
static void *load_tiles(loading *l) {
    const size_t size = l->tiles->set.count * sizeof *l->labels;
    l->tiles->each(l->tiles, load_tile, l, &l->mosaic->lane->error);
    uint8_t *block = sm_mosaic_array(l->mosaic, size + l->names.size, 1);
    if (block && l->names.data)
        memcpy(mempcpy(block, l->labels, size), l->names.data, l->names.size);
    sm_buffer_free(&l->names);
    return block;
}

/* The entry's host part is the tiles' labels. */
static void load_features(sm_cached *entry, void *context) {
    loading *l = context;
    const sm_mosaic *m = l->mosaic;
    const sm_mosaic_plan *p = m->plan;
    const size_t size = patches_size(p, p->tile_count);
    uint8_t *features = entry->data;
    l->patches = sm_mosaic_array(m, size, 1);
    l->labels = sm_mosaic_array(m, p->tile_count, sizeof *l->labels);
    if (l->labels && (entry->host = load_tiles(l))) {
        const uint8_t *copy = sm_lane_upload(m->lane, l->patches, size);
        uint32_t *norms =
            (uint32_t *)(features + features_size(p, (size_t)p->tile_count * p->ways));
        if (copy)
            m->routines->describe(m->lane, features, norms, copy, p->tile_count, p->ways,
                                  &m->matching);
        sm_lane_wait(m->lane);
        sm_lane_free(m->lane, copy);
    }
    free(l->labels);
    free(l->patches);
}

static void assign(const sm_mosaic *m) {
    const size_t size = sm_cell_count(m->plan) * sizeof(sm_choice);
    const uint64_t mark = sm_lane_mark(m->lane);
    if (is_limited(m->plan)) {
        (m->plan->optimal ? sm_assign_optimally : sm_assign_greedily)(m);
    } else {
        sm_choice *choices = sm_lane_alloc(m->lane, size);
        if (choices)
            m->routines->nearest(m->lane, choices, &m->matching);
        sm_lane_copy(m->lane, m->choices, choices, size);
    }
    sm_lane_wait(m->lane);
    sm_lane_go_on(m->lane);
    sm_lane_release(m->lane, mark);
}

void sm_make_mosaic(sm_call *call, const sm_mosaic_plan *p, sm_lane *lane,
                    const sm_mosaic_routines *routines, const sm_image *picture,
                    const sm_image *to) {
    const int cells = sm_cell_count(p);
    sm_mosaic m = {p,
                   lane,
                   routines,
                   {p->metric, p->grid.cuts, p->ways, cells, .tile_count = p->tile_count},
                   NULL};
    const sm_cache_key key = {call->set->id, call->set->version,
                              p->metric << 8 | p->ways << 4 | p->grid.cuts};
    sm_cached *known = sm_cache_take(lane, key, cached_size(p), load_features,
                                     &(loading){&m, .tiles = (sm_tiles *)call->set});
    uint8_t *patches = sm_lane_alloc(lane, patches_size(p, cells));
    uint8_t *features = sm_lane_alloc(lane, features_size(p, cells));
    m.choices = sm_mosaic_array(&m, cells, sizeof *m.choices);
    if (known && m.choices) {
        m.matching.cells = features;
        m.matching.candidates = known->data;
        m.matching.norms = (const uint32_t *)(m.matching.candidates +
                                              features_size(p, (size_t)p->tile_count * p->ways));
        routines->average(lane, patches, picture, p->grid);
        routines->describe(lane, features, NULL, patches, cells, 1, &m.matching);
        sm_progress_report(lane->cancel, 0.2);
        assign(&m);
        sm_progress_report(lane->cancel, 0.7);
        if (sm_lane_ok(lane))
            sm_lay_tiles(&m, call, known->host, patches, to);
    }
    sm_cache_give(lane, known);
    free(m.choices);
}
