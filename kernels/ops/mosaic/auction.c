/* Runs the auction of auction.h with ever smaller steps, each from the prices of the one before. */
#include "kernels/ops/mosaic/auction.h"

#include "kernels/ops/mosaic/parts.h"
#include "kernels/primitives/pass.h"

/* It goes on until the total is provably the least. Only after this many rounds will it settle for
 * one that is provably within 1 / TOLERANCE of that. */
enum { PATIENCE = 8000, TOLERANCE = 2000, STEP_RATIO = 4 };

SM_PASS(split_entries, sm_split_entry, sm_splitting)

static bool splits(const sm_mosaic_plan *p) {
    return p->least > 0 && p->least < p->uses;
}

/* More than any tile costs. */
static uint32_t surcharge_of(const sm_mosaic_plan *p) {
    return splits(p) ? p->grid.cuts * p->grid.cuts * (p->metric == SM_EUCLIDEAN ? 512 : 3 << 16)
                     : 0;
}

size_t sm_auction_memory(const sm_mosaic_plan *p) {
    const size_t cells = p->cell_count, tiles = p->tile_count;
    return (splits(p) ? 3 : 1) * cells * tiles * sizeof(uint32_t) +
           (tiles * p->uses + cells) * sizeof(sm_bid) + 16 * (cells + 2 * tiles);
}

static void tabulate(const sm_mosaic *m, uint32_t *matrix) {
    const sm_mosaic_plan *p = m->plan;
    const int cells = p->cell_count;
    uint32_t *plain =
        splits(p) ? sm_lane_alloc(m->lane, sizeof *plain * cells * p->tile_count) : matrix;
    if (sm_lane_ok(m->lane))
        m->routines->tabulate(m->lane, plain, NULL, cells, &m->matching);
    if (splits(p))
        split_entries(m->lane, &(sm_splitting){matrix, plain, p->tile_count, surcharge_of(p)},
                      (sm_cells){p->tile_count, cells, 12});
}

static bool set_up(sm_auction *a, const sm_mosaic *m) {
    sm_lane *lane = m->lane;
    const size_t cells = a->cells, tiles = a->tiles;
    uint32_t *matrix = sm_lane_alloc(lane, cells * tiles * sizeof *matrix);
    a->matrix = matrix;
    a->choices = sm_lane_alloc(lane, cells * sizeof *a->choices);
    a->prices = sm_lane_alloc(lane, tiles * sizeof *a->prices);
    a->held = sm_lane_alloc(lane, tiles * sizeof *a->held);
    a->places = sm_lane_alloc(lane, sizeof *a->places * m->plan->tile_count * m->plan->uses);
    a->bidders = sm_lane_alloc(lane, cells * sizeof *a->bidders);
    a->bids = sm_lane_alloc(lane, cells * sizeof *a->bids);
    a->latest = sm_lane_alloc(lane, tiles * sizeof *a->latest);
    a->before = sm_lane_alloc(lane, cells * sizeof *a->before);
    a->standing = sm_lane_alloc(lane, sizeof *a->standing);
    sm_lane_fill(lane, a->prices, 0, tiles * sizeof *a->prices);
    sm_lane_fill(lane, a->latest, 0xff, tiles * sizeof *a->latest);
    sm_lane_fill(lane, a->standing, 0, sizeof *a->standing);
    tabulate(m, matrix);
    return sm_lane_go_on(lane);
}

static bool place_all(const sm_auction *a, const sm_mosaic *m, bool everyone,
                      sm_standing *standing) {
    m->routines->reopen(m->lane, a, everyone);
    do {
        m->routines->bid(m->lane, a);
        sm_lane_copy(m->lane, standing, a->standing, sizeof *standing);
    } while (sm_lane_wait(m->lane) && sm_lane_go_on(m->lane) && standing->bidders > 0);
    return sm_lane_ok(m->lane);
}

/* A place that the last step's prices left free may be too dear. Raising the floor under all the
 * others is the same as lowering its price. */
static bool run_step(sm_auction *a, const sm_mosaic *m, sm_standing *standing) {
    bool ok = place_all(a, m, true, standing);
    for (int64_t rise = a->step; ok && standing->overpriced; rise *= 2) {
        a->floor += rise;
        ok = place_all(a, m, false, standing);
    }
    return ok;
}

static bool is_good_enough(const sm_auction *a, const sm_mosaic_plan *p,
                           const sm_standing *standing) {
    const double excess = 2.0 * a->cells * (double)a->step / SM_COST_UNIT;
    const uint64_t total =
        standing->total - (uint64_t)surcharge_of(p) * (a->cells - a->split * a->first_uses);
    return excess < 1 || total == 0 ||
           (standing->rounds > PATIENCE && excess * (TOLERANCE + 1) <= (double)total);
}

/* Only a step that is small beside the surcharge makes sure of every place that must be filled. */
static bool is_final(const sm_auction *a, const sm_mosaic_plan *p, const sm_standing *standing) {
    return is_good_enough(a, p, standing) &&
           (!splits(p) || 1024 * a->step < surcharge_of(p) * SM_COST_UNIT);
}

void sm_assign_optimally(const sm_mosaic *m) {
    const sm_mosaic_plan *p = m->plan;
    const int64_t typical_cost =
        p->grid.cuts * p->grid.cuts * (p->metric == SM_EUCLIDEAN ? 16 : 2048);
    const int split = splits(p) ? p->tile_count : 0, owed = splits(p) ? p->least : 0;
    sm_auction a = {p->cell_count,
                    p->tile_count + split,
                    SM_MAX(owed, p->uses - owed),
                    split,
                    owed,
                    p->uses - owed,
                    .step = SM_MAX(typical_cost, surcharge_of(p) / STEP_RATIO) * SM_COST_UNIT};
    sm_standing standing = {0};
    if (!set_up(&a, m))
        return;
    while (run_step(&a, m, &standing) && !is_final(&a, p, &standing))
        a.step /= STEP_RATIO;
    sm_lane_copy(m->lane, m->choices, a.choices, a.cells * sizeof *a.choices);
    if (!splits(p) || !sm_lane_wait(m->lane))
        return;
    for (sm_choice *choice = m->choices; choice < m->choices + a.cells; choice++)
        *choice -= sm_tile_of(*choice) < split ? 0 : sm_choice_of(surcharge_of(p) << 1, split);
}
