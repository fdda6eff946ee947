/* The mosaic's routines on the CPU. */
#include <pthread.h>
#include <string.h>

#include "kernels/ops/mosaic/auction.h"
#include "kernels/runtime/cpu/parallel.h"

enum { CELL_BATCH = 16, TILE_BATCH = 128 }; /* the features of both stay in the first-level cache */

static sm_linear linear;

static void fill_linear(void) {
    for (int i = 0; i < SM_COUNT(linear.levels); i++) {
        const double v = i / 255.0;
        linear.levels[i] = v > 0.04045 ? pow((v + 0.055) / 1.055, 2.4) : v / 12.92;
    }
}

const sm_linear *sm_linear_light(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_linear);
    return &linear;
}

/* Features */

static void mean_of(uint8_t *to, const sm_image *picture, sm_area area,
                    const sm_cancel_token *cancel) {
    enum { LARGE_PATCH = 1 << 20 };
    const sm_shape shape = picture->shape, rgb = {.channels = 3, .dtype = SM_U8};
    const bool plain = shape.channels == 3 && shape.dtype == SM_U8; /* lets the compiler know */
    sm_colour_sum sum = {{0}};
    cancel = sm_area_size(area) > LARGE_PATCH ? cancel : NULL;
    for (int y = area.y.first; y < area.y.end && !(cancel && sm_is_cancelled(cancel)); y++) {
        for (int x = area.x.first; plain && x < area.x.end; x++)
            sm_add_pixel(&sum, sm_row(picture, y), rgb, x, 1);
        for (int x = area.x.first; !plain && x < area.x.end; x++)
            sm_add_pixel(&sum, sm_row(picture, y), shape, x, 1);
    }
    sm_put_mean(to, sum, sm_area_size(area));
}

void sm_patch_mean(uint8_t *to, const sm_image *picture, int cuts, int patch) {
    const sm_grid grid = {1, 1, cuts};
    mean_of(to, picture, sm_patch_area(grid, picture->shape, (sm_cell){0}, patch), NULL);
}

typedef struct {
    const sm_lane *lane;
    uint8_t *patches;
    const sm_image *picture;
    sm_grid grid;
    const sm_cell *cells;
} averaging;

static void average_some(void *context, int first, int end) {
    const averaging *a = context;
    const int each = a->grid.cuts * a->grid.cuts;
    for (int i = first; i < end; i++)
        mean_of(a->patches + 3 * (size_t)i, a->picture,
                sm_patch_area(a->grid, a->picture->shape, a->cells[i / each], i % each),
                a->lane->cancel);
}

static void average(sm_lane *lane, uint8_t *patches, const sm_image *picture, sm_grid grid,
                    const sm_cell *cells, int count) {
    const int each = grid.cuts * grid.cuts;
    const size_t largest = sm_image_size(picture->shape) / grid.columns / grid.rows / each;
    sm_lane_rows(lane, count * each, SM_MAX(16, largest), average_some,
                 &(averaging){lane, patches, picture, grid, cells});
}

typedef struct {
    uint8_t *features;
    uint32_t *norms;
    const uint8_t *patches;
    int ways;
    const sm_matching *m;
} describing;

static void describe_some(void *context, int first, int end) {
    const describing *d = context;
    const int cuts = d->m->cuts, size = sm_feature_size(d->m->metric, cuts);
    for (size_t i = first; i < (size_t)end; i++) {
        const uint32_t norm =
            sm_make_feature(d->features + i * size, d->patches + i / d->ways * 3 * cuts * cuts,
                            d->m->metric, cuts, i % d->ways, sm_linear_light());
        if (d->norms)
            d->norms[i] = norm;
    }
}

static void describe(sm_lane *lane, uint8_t *features, uint32_t *norms, const uint8_t *patches,
                     int count, int ways, const sm_matching *m) {
    sm_lane_rows(lane, count * ways, SM_KIB, describe_some,
                 &(describing){features, norms, patches, ways, m});
}

/* Costs */

SM_INLINE uint32_t cost_between(const uint8_t *a, const uint8_t *b, const sm_matching *m) {
    int sum = 0;
    if (m->metric == SM_EUCLIDEAN) {
        for (int i = 0; i < 4 * m->cuts * m->cuts; i += 4) {
            const int r = a[i] - b[i], g = a[i + 1] - b[i + 1], l = a[i + 2] - b[i + 2];
            sum += (int)sqrtf((float)(r * r + g * g + l * l));
        }
        return sum;
    }
    for (int base = 0; base < 3 * m->cuts * m->cuts; base += 64) {
        for (int i = base; i < base + 64; i++) {
            const int16_t difference = (int16_t)(a[i] - b[i]);
            sum += difference * difference;
        }
    }
    return sum;
}

SM_VECTORISED static void fill_entries(uint32_t *restrict to, const sm_matching *m, int cell,
                                       int first, int end) {
    const size_t size = sm_feature_size(m->metric, m->cuts);
    const uint8_t *own = m->cells + cell * size, *tile = m->candidates + first * size * m->ways;
    for (int i = 0; i < end - first; i++, tile += size * m->ways) {
        const uint32_t cost = cost_between(own, tile, m);
        to[i] = sm_better_way(cost, m->ways == 2 ? cost_between(own, tile + size, m) : cost);
    }
}

uint32_t sm_entry_for(const sm_matching *m, int cell, int tile) {
    uint32_t entry = 0;
    fill_entries(&entry, m, cell, tile, tile + 1);
    return entry;
}

typedef struct {
    const sm_lane *lane;
    const sm_matching *m;
    const int *cells;
    int count;
    uint32_t *matrix;   /* either this */
    sm_choice *choices; /* or these */
} comparing;

static void compare_batch(void *context, int batch, int slot) {
    (void)slot;
    const comparing *c = context;
    const int tiles = c->m->tile_count;
    uint32_t entries[TILE_BATCH];
    size_t spent = 0;
    for (int first = 0; first < tiles; first += TILE_BATCH) {
        if (sm_lane_is_late_after(c->lane, &spent,
                                  (size_t)CELL_BATCH * TILE_BATCH *
                                      sm_feature_size(c->m->metric, c->m->cuts)))
            return;
        const int end = SM_MIN(first + TILE_BATCH, tiles);
        for (int row = batch * CELL_BATCH; row < SM_MIN((batch + 1) * CELL_BATCH, c->count);
             row++) {
            uint32_t *to = c->matrix ? c->matrix + (size_t)row * tiles + first : entries;
            fill_entries(to, c->m, c->cells ? c->cells[row] : row, first, end);
            if (c->matrix)
                continue;
            sm_choice best = first ? c->choices[row] : SM_NO_CHOICE;
            for (int tile = first; tile < end; tile++)
                best = SM_MIN(best, sm_choice_of(entries[tile - first], tile));
            c->choices[row] = best;
        }
    }
}

static void nearest(sm_lane *lane, sm_choice *choices, const sm_matching *m) {
    sm_lane_parallel(lane, SM_CEIL_DIV(m->cell_count, CELL_BATCH), compare_batch,
                     &(comparing){lane, m, NULL, m->cell_count, NULL, choices});
}

static void tabulate(sm_lane *lane, uint32_t *matrix, const int *cells, int count,
                     const sm_matching *m) {
    sm_lane_parallel(lane, SM_CEIL_DIV(count, CELL_BATCH), compare_batch,
                     &(comparing){lane, m, cells, count, matrix, NULL});
}

typedef struct {
    sm_choice *lists;
    const sm_wish *wishes;
    sm_prospects prospects;
} listing;

static void list_some(void *context, int first, int end) {
    const listing *l = context;
    for (size_t i = first; i < (size_t)end; i++) {
        const sm_prospects p = l->prospects;
        const sm_wish wish = l->wishes[i];
        const uint32_t *row = p.matrix + (size_t)wish.row * p.tile_count;
        sm_choice *list = memset(l->lists + i * SM_SHORTLIST, 0xff, SM_SHORTLIST * sizeof *list);
        for (int tile = 0; tile < p.tile_count; tile++) {
            const sm_choice choice = sm_choice_of(row[tile], tile) | -(sm_choice)p.closed[tile];
            int at = SM_SHORTLIST - 1;
            if (choice >= list[at] || choice < wish.least)
                continue;
            for (; at > 0 && list[at - 1] > choice; at--)
                list[at] = list[at - 1];
            list[at] = choice;
        }
    }
}

static void shortlist(sm_lane *lane, sm_choice *lists, const sm_wish *wishes, int count,
                      const sm_prospects *prospects) {
    sm_lane_rows(lane, count, prospects->tile_count * sizeof *prospects->matrix, list_some,
                 &(listing){lists, wishes, *prospects});
}

/* The auction */

static void reopen(sm_lane *lane, const sm_auction *a, bool everyone) {
    int *count = &a->standing->bidders;
    (void)lane;
    if (everyone)
        memset(a->held, 0, a->tiles * sizeof *a->held);
    for (; everyone && *count < a->cells; ++*count)
        a->bidders[*count] = *count;
    for (int tile = 0; tile < a->tiles; tile++)
        for (int cell; (cell = sm_evict(a, tile)) >= 0;)
            a->bidders[(*count)++] = cell;
}

static void make_bids(void *context, int first, int end) {
    const sm_auction a = *(const sm_auction *)context;
    for (int i = first; i < end; i++)
        a.bids[i] = sm_bid_for(&a, a.bidders[i], sm_best_offer(&a, a.bidders[i], 0, 1));
}

static void bid(sm_lane *lane, const sm_auction *a) {
    sm_standing *s = a->standing;
    const int count = s->bidders;
    sm_lane_rows(lane, count, a->tiles * sizeof *a->matrix, make_bids, (void *)a);
    if (!sm_lane_ok(lane))
        return;
    *s = (sm_standing){.rounds = s->rounds + (count > 0)};
    for (int i = 0; i < count; i++)
        if ((a->bidders[s->bidders] = sm_settle_bid(a, a->bids[i])) >= 0)
            s->bidders++;
    for (int tile = 0; s->bidders == 0 && tile < a->tiles; tile++)
        sm_audit_tile(a, tile, 0, 1, s);
}

/* The picture */

typedef struct {
    uint8_t *atlas;
    sm_extent size;
    const sm_source *sources;
    const uint8_t *pixels;
} scaling;

static void scale_tile(void *context, int index, int slot) {
    (void)slot;
    const scaling s = *(const scaling *)context;
    const sm_image tile = sm_tile_image(s.pixels + s.sources[index].offset, s.sources[index].size);
    uint8_t *to = s.atlas + s.sources[index].place;
    for (int y = 0; y < s.size.height; y++)
        for (int x = 0; x < s.size.width; x++, to += 3)
            sm_scaled_pixel(to, &tile, s.size, x, y);
}

static void scale(sm_lane *lane, uint8_t *atlas, sm_extent size, const sm_source *sources,
                  int count, const uint8_t *pixels) {
    sm_lane_parallel(lane, count, scale_tile, &(scaling){atlas, size, sources, pixels});
}

SM_INLINE void compose_row(const sm_composition *c, int channels, int y) {
    uint8_t *to = sm_row(&c->to, y - c->at.y);
    for (int x = c->at.x, end = x + c->to.shape.width; x < end;) {
        const sm_stretch s = sm_stretch_at(c, x, y);
        for (const int stop = SM_MIN(s.end, end); x < stop; x++, to += channels)
            sm_compose_pixel(to, channels, c, &s, x, y);
    }
}

__attribute__((flatten)) static void compose_rows(void *context, int first, int end) {
    const sm_composition c = *(const sm_composition *)context;
    for (int y = c.at.y + first; y < c.at.y + end; y++) {
        if (c.to.shape.channels == 3)
            compose_row(&c, 3, y);
        else
            compose_row(&c, 4, y);
    }
}

static void compose(sm_lane *lane, const sm_composition *c) {
    sm_lane_rows(lane, c->to.shape.height, c->to.stride * (c->overlay.strength ? 8 : 1),
                 compose_rows, (void *)c);
}

const sm_mosaic_routines *sm_mosaic_cpu_routines(void) {
    static const sm_mosaic_routines routines = {average, describe, nearest, tabulate, shortlist,
                                                NULL,    reopen,   bid,     scale,    compose};
    return &routines;
}
