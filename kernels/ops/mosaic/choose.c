/* The choice of a mosaic's tiles: its cells, then features, then choices, then measurements. */
#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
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
    return p->uses < p->cell_count || p->distance > 0;
}

/* Under a limit, cells compete for tiles, and each may have its row of costs gone through again and
 * again. How often depends on the picture, so each pair is charged as a hard case. */
static double choosing_work(const sm_mosaic_plan *p) {
    enum { FEATURE_PASSES = 16, GREEDY_PAIR = 64, AUCTION_PAIR = 1024 };
    const double cells = p->cell_count, size = (double)features_size(p, 1);
    const double pair =
        size * p->ways / (p->metric == SM_EUCLIDEAN ? 2 : 4) + (!is_limited(p) ? 0
                                                                : p->optimal   ? AUCTION_PAIR
                                                                               : GREEDY_PAIR);
    return FEATURE_PASSES * size * (cells + p->tile_count * p->ways) + cells * p->tile_count * pair;
}

static size_t pruning_memory(const sm_mosaic_plan *p) {
    const size_t items = p->cell_count + (size_t)p->tile_count * p->ways;
    return sm_is_pruned(p->metric, p->grid.cuts) ? items * SM_SKETCH_BYTES : 0;
}

void sm_size_choosing(sm_call *call, const sm_mosaic_plan *p) {
    const size_t cells = p->cell_count, listing = patches_size(p, p->tile_count);
    const bool greedy = is_limited(p) && !p->optimal;
    const size_t assigning = greedy          ? sm_greedy_memory(p, false)
                             : is_limited(p) ? sm_auction_memory(p)
                                             : pruning_memory(p);
    const size_t by_cell = patches_size(p, cells) + features_size(p, cells) +
                           cells * sizeof(sm_choice) + sm_subdividing_memory(p);
    call->scratch = SM_MIB + by_cell + cached_size(p) + SM_MAX(listing, assigning);
    call->work = sm_call_passes(call, 1) +
                 p->layout.depth * (double)sm_image_size(call->inputs[SM_IMAGE].shape) +
                 choosing_work(p);
    call->text = cells * (SM_CELL_TEXT + SM_ORDINARY_NAME);
    call->host_scratch = by_cell + sm_measurements_memory(p) + listing +
                         (2 * SM_ORDINARY_NAME + 80) * (size_t)p->tile_count +
                         (greedy ? sm_greedy_memory(p, true) + cached_size(p) : 0);
}

void *sm_mosaic_array(const sm_mosaic *m, size_t count, size_t size) {
    void *array = sm_lane_ok(m->lane) ? sm_host_alloc(count * size) : NULL;
    if (!array && sm_lane_ok(m->lane))
        (void)sm_fail_memory(&m->lane->error);
    return array ? memset(array, 0, count * size) : NULL;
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
    sm_patches_in_cell(l->patches + patches_size(p, l->count), tile, p->layout.tile, p->grid.cuts);
    l->labels[l->count] =
        (sm_label){tile->id, p->tile_count * sizeof *l->labels + l->names.size, (int)l->count};
    l->count++;
    if (!sm_write_string(&l->names, tile->name) || !sm_buffer_append(&l->names, "", 1))
        (void)sm_fail_memory(&l->mosaic->lane->error);
    else if (l->count % 256 == 0)
        sm_lane_go_on(l->mosaic->lane);
}

/* Returns the block of labels, or NULL. */
static void *load_tiles(loading *l) {
    const size_t size = l->tiles->set.count * sizeof *l->labels;
    l->tiles->each(l->tiles, load_tile, l, &l->mosaic->lane->error);
    uint8_t *block = l->names.data ? malloc(size + l->names.size) : NULL;
    if (block)
        memcpy(mempcpy(block, l->labels, size), l->names.data, l->names.size);
    else if (sm_lane_ok(l->mosaic->lane))
        (void)sm_fail_memory(&l->mosaic->lane->error);
    sm_buffer_free(&l->names);
    return block;
}

/* The entry's host part is the tiles' labels, with their names in JSON. */
static void load_features(sm_cached *entry, void *context) {
    loading *l = context;
    const sm_mosaic *m = l->mosaic;
    const sm_mosaic_plan *p = m->plan;
    const size_t size = patches_size(p, p->tile_count);
    uint8_t *features = entry->data;
    l->patches = sm_mosaic_array(m, size, 1);
    l->labels = sm_mosaic_array(m, p->tile_count, sizeof *l->labels);
    if (l->labels && (entry->host = load_tiles(l)) && sm_lane_ok(m->lane)) {
        const uint8_t *copy = sm_lane_upload(m->lane, l->patches, size);
        uint32_t *norms =
            (uint32_t *)(features + features_size(p, (size_t)p->tile_count * p->ways));
        if (copy)
            m->routines->describe(m->lane, features, norms, copy, p->tile_count, p->ways,
                                  &m->matching);
        sm_lane_wait(m->lane);
        sm_lane_free(m->lane, copy);
    }
    sm_host_free(l->labels);
    sm_host_free(l->patches);
}

static void assign(const sm_mosaic *m) {
    const size_t size = m->plan->cell_count * sizeof(sm_choice);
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

/* Tiles' features depend on the proportions of the cells that show them. */
static uint64_t variant_of(const sm_mosaic_plan *p) {
    const uint64_t proportions = ((uint64_t)p->layout.tile.width << 32) / p->layout.tile.height;
    return proportions << 12 | p->metric << 8 | p->ways << 4 | p->grid.cuts;
}

static void fill_cells(sm_mosaic *m, sm_call *call, const sm_image *picture) {
    const sm_mosaic_plan *p = m->plan;
    const int cells = m->matching.cell_count = p->cell_count;
    const sm_cache_key key = {call->set->id, call->set->version, variant_of(p)};
    sm_cached *known = sm_cache_take(m->lane, key, cached_size(p), load_features,
                                     &(loading){m, .tiles = (sm_tiles *)call->set});
    uint8_t *patches = sm_lane_alloc(m->lane, patches_size(p, cells));
    uint8_t *features = sm_lane_alloc(m->lane, features_size(p, cells));
    m->choices = sm_mosaic_array(m, cells, sizeof *m->choices);
    if (known && m->choices) {
        m->matching.cells = features;
        m->matching.candidates = known->data;
        m->matching.norms = (const uint32_t *)(m->matching.candidates +
                                               features_size(p, (size_t)p->tile_count * p->ways));
        sm_average_cells(m, patches, picture, p->grid, cells);
        m->routines->describe(m->lane, features, NULL, patches, cells, 1, &m->matching);
        sm_progress_report(m->lane->cancel, SM_CHOOSING_SHARE / 4);
        assign(m);
        sm_progress_report(m->lane->cancel, SM_CHOOSING_SHARE);
        sm_measure(m, call, known->host, patches);
    }
    sm_cache_give(m->lane, known);
    sm_host_free(m->choices);
}

const sm_mosaic_routines *sm_routines_for(const sm_lane *lane) {
    const sm_mosaic_routines *(*const by_backend[])(void) = {sm_mosaic_cpu_routines,
                                                             SM_IF_CUDA(sm_mosaic_cuda_routines)};
    return by_backend[lane->backend->id]();
}

void sm_choose_tiles(sm_call *call, sm_mosaic_plan p, sm_lane *lane) {
    const sm_image *whole = &call->inputs[SM_IMAGE];
    const sm_image picture = sm_part_of(whole, sm_shown_part(&p, whole->shape));
    const uint64_t mark = sm_lane_mark(lane);
    sm_mosaic m = {&p, lane, sm_routines_for(lane),
                   .matching = {p.metric, p.grid.cuts, p.ways, .tile_count = p.tile_count}};
    m.cells = sm_mosaic_array(&m, p.cell_count, sizeof *m.cells);
    sm_set_cell_count(&p, sm_subdivide(&m, &picture));
    if (sm_lane_ok(lane) && sm_check_least(&p, &lane->error) && sm_check_most(&p, &lane->error))
        fill_cells(&m, call, &picture);
    sm_lane_release(lane, mark);
    sm_host_free(m.cells);
}
