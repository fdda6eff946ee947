#include "kernels/mosaic/board.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_REPAIR_WORK = 200 << 20 }; /* in pairs of cells */

static void empty(sm_board *b) {
    const sm_mosaic_plan *p = b->mosaic->plan;
    memset(b->mosaic->choices, 0xff, sm_cell_count(p) * sizeof(sm_choice));
    memset(b->uses, 0, p->tile_count * sizeof *b->uses);
    memset(b->closed, 0, p->tile_count);
    memset(b->latest, 0xff, p->tile_count * sizeof *b->latest);
}

bool sm_board_open(sm_board *b, const sm_mosaic *m) {
    *b = (sm_board){.mosaic = m};
    b->uses = sm_mosaic_array(m, m->plan->tile_count, sizeof *b->uses);
    b->closed = sm_mosaic_array(m, m->plan->tile_count, 1);
    b->latest = sm_mosaic_array(m, m->plan->tile_count, sizeof *b->latest);
    b->before = sm_mosaic_array(m, sm_cell_count(m->plan), sizeof *b->before);
    if (b->before)
        empty(b);
    return b->before != NULL;
}

void sm_board_close(sm_board *b) {
    free(b->uses);
    free(b->closed);
    free(b->latest);
    free(b->before);
    free(b->owed);
}

static int class_of(const sm_mosaic_plan *p, int cell) {
    const int period = p->distance + 1, columns = p->grid.columns;
    return cell / columns % period * SM_MIN(period, columns) + cell % columns % period;
}

/* Looks through the tile's uses or through the cell's surroundings, whichever are fewer. */
static bool is_near(const sm_board *b, int cell, int tile, int ignored) {
    const sm_mosaic_plan *p = b->mosaic->plan;
    const int columns = p->grid.columns, x = cell % columns, y = cell / columns, d = p->distance;
    if (b->uses[tile] < d * d) {
        for (int use = b->latest[tile]; use >= 0; use = b->before[use])
            if (abs(use % columns - x) <= d && abs(use / columns - y) <= d && use != ignored)
                return true;
        return false;
    }
    for (int j = SM_MAX(y - d, 0); j <= SM_MIN(y + d, p->grid.rows - 1); j++)
        for (int i = j * columns + SM_MAX(x - d, 0); i <= j * columns + SM_MIN(x + d, columns - 1);
             i++)
            if (sm_tile_of(b->mosaic->choices[i]) == tile && i != ignored)
                return true;
    return false;
}

bool sm_board_allows(const sm_board *b, int cell, int tile) {
    const sm_mosaic_plan *p = b->mosaic->plan;
    if (b->closed[tile] || p->distance == 0)
        return !b->closed[tile];
    if (!b->owed)
        return !is_near(b, cell, tile, -1);
    return b->uses[tile] ? class_of(p, b->latest[tile]) == class_of(p, cell)
                         : b->owed[class_of(p, cell)] > 0 || b->spare > 0;
}

void sm_board_put(sm_board *b, int cell, sm_choice choice) {
    const int tile = sm_tile_of(choice);
    if (b->owed && b->uses[tile] == 0) {
        int *owed = &b->owed[class_of(b->mosaic->plan, cell)];
        --*(*owed > 0 ? owed : &b->spare);
    }
    b->mosaic->choices[cell] = choice;
    b->before[cell] = b->latest[tile];
    b->latest[tile] = cell;
    b->closed[tile] = ++b->uses[tile] == b->mosaic->plan->uses;
}

static void lift(sm_board *b, int cell) {
    const int tile = sm_tile_of(b->mosaic->choices[cell]);
    int *link = &b->latest[tile];
    while (*link != cell)
        link = &b->before[*link];
    *link = b->before[cell];
    b->uses[tile]--;
}

/* Makes the cheapest exchange that fills a cell. `open` lists the tiles that had uses left. */
static bool repair_cell(sm_board *b, const sm_matching *host, int cell, const int *open,
                        int open_count) {
    const sm_choice *choices = b->mosaic->choices;
    sm_choice taken = 0, given = 0;
    int64_t least = INT64_MAX;
    int donor = -1;
    for (int other = 0; other < host->cell_count; other++) {
        const int tile = sm_tile_of(choices[other]);
        if (choices[other] == SM_NO_CHOICE || is_near(b, cell, tile, other))
            continue;
        const sm_choice moved = sm_choice_of(sm_entry_for(host, cell, tile), tile);
        const int64_t so_far = (int64_t)sm_cost_of(moved) - sm_cost_of(choices[other]);
        for (int i = 0; i < open_count && so_far < least; i++) {
            if (open[i] == tile || !sm_board_allows(b, other, open[i]))
                continue;
            const sm_choice fresh = sm_choice_of(sm_entry_for(host, other, open[i]), open[i]);
            if (so_far + sm_cost_of(fresh) < least) {
                least = so_far + sm_cost_of(fresh);
                donor = other, taken = moved, given = fresh;
            }
        }
    }
    if (donor < 0)
        return false;
    lift(b, donor);
    sm_board_put(b, donor, given);
    sm_board_put(b, cell, taken);
    return true;
}

static bool repair_all(sm_board *b, const sm_matching *host, int *open) {
    int open_count = 0;
    int64_t work = 0;
    for (int tile = 0; tile < host->tile_count; tile++)
        if (!b->closed[tile])
            open[open_count++] = tile;
    for (int cell = 0; cell < host->cell_count; cell++) {
        if (b->mosaic->choices[cell] != SM_NO_CHOICE)
            continue;
        work += (int64_t)host->cell_count * open_count;
        if (work > MOST_REPAIR_WORK || !repair_cell(b, host, cell, open, open_count))
            return false;
    }
    return true;
}

bool sm_board_repair(sm_board *b) {
    const sm_mosaic *m = b->mosaic;
    sm_matching host = m->matching;
    const size_t size = sm_feature_size(host.metric, host.cuts);
    uint8_t *cells = sm_mosaic_array(m, host.cell_count, size);
    uint8_t *candidates = sm_mosaic_array(m, host.tile_count, size * host.ways);
    int *open = sm_mosaic_array(m, host.tile_count, sizeof *open);
    sm_lane_copy(m->lane, cells, host.cells, size * host.cell_count);
    sm_lane_copy(m->lane, candidates, host.candidates, size * host.ways * host.tile_count);
    host.cells = cells;
    host.candidates = candidates;
    const bool ok = sm_lane_wait(m->lane) && open && repair_all(b, &host, open);
    free(open);
    free(candidates);
    free(cells);
    return ok;
}

bool sm_board_confine(sm_board *b) {
    const sm_mosaic_plan *p = b->mosaic->plan;
    const int cells = sm_cell_count(p);
    if (!(b->owed = sm_mosaic_array(b->mosaic, cells, sizeof *b->owed)))
        return false;
    empty(b);
    b->spare = p->tile_count;
    for (int cell = 0; cell < cells; cell++)
        b->owed[class_of(p, cell)]++;
    for (int i = 0; i < cells; i++)
        b->spare -= b->owed[i] = SM_CEIL_DIV(b->owed[i], p->uses);
    return b->spare >= 0 ||
           sm_fail(&b->mosaic->lane->error, SM_TOO_FEW_TILES,
                   "no way was found to fill %dx%d cells with max_uses=%d and min_distance=%d from "
                   "%d tiles; %d would do, as would looser limits",
                   p->grid.columns, p->grid.rows, p->uses, p->distance, p->tile_count,
                   p->tile_count - b->spare);
}
