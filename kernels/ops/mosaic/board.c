#include "kernels/ops/mosaic/board.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_REPAIR_WORK = 50 << 20 }; /* in pairs of cells */

static void empty(sm_board *b) {
    const sm_mosaic_plan *p = b->mosaic->plan;
    memset(b->mosaic->choices, 0xff, p->cell_count * sizeof(sm_choice));
    memset(b->uses, 0, p->tile_count * sizeof *b->uses);
    memset(b->closed, 0, p->tile_count);
    b->extra = p->cell_count - p->tile_count * p->least;
    memset(b->index, 0, b->index_size * sizeof *b->index);
}

bool sm_board_open(sm_board *b, const sm_mosaic *m) {
    *b = (sm_board){.mosaic = m};
    b->uses = sm_mosaic_array(m, m->plan->tile_count, sizeof *b->uses);
    b->closed = sm_mosaic_array(m, m->plan->tile_count, 1);
    b->latest = sm_mosaic_array(m, m->plan->tile_count, sizeof *b->latest);
    b->index_size = m->plan->distance ? 4 * m->plan->cell_count : 1;
    b->index = sm_mosaic_array(m, b->index_size, sizeof *b->index);
    if (!b->index)
        return false;
    empty(b);
    sm_bans_open(&b->bans, m);
    return sm_lane_ok(m->lane);
}

void sm_board_close(sm_board *b) {
    sm_bans_close(&b->bans);
    sm_host_free(b->uses);
    sm_host_free(b->closed);
    sm_host_free(b->latest);
    sm_host_free(b->index);
    sm_host_free(b->owed);
}

static int class_of(const sm_board *b, int cell) {
    return sm_class_of(b->lattice, b->mosaic->cells[cell]);
}

static uint32_t first_slot(const sm_board *b, int tile, int square_x, int square_y) {
    return (uint32_t)((uint64_t)sm_scramble(sm_scramble(tile) + square_x + (square_y << 12)) *
                          b->index_size >>
                      32);
}

static uint32_t next_slot(const sm_board *b, uint32_t slot) {
    return slot + 1 == b->index_size ? 0 : slot + 1;
}

/* The cell's own square comes first, since any use there is near. */
static bool is_near(const sm_board *b, int cell, int tile, int ignored) {
    const sm_cell *cells = b->mosaic->cells;
    const int d = b->mosaic->plan->distance, x = cells[cell].column, y = cells[cell].row;
    const int square_x = x / (d + 1), square_y = y / (d + 1);
    for (int i = 4; b->uses[tile] > 0 && i < 4 + 9; i++) {
        const int across = square_x + i % 3 - 1, down = square_y + i / 3 % 3 - 1;
        if (across < 0 || down < 0)
            continue;
        for (uint32_t slot = first_slot(b, tile, across, down); b->index[slot];
             slot = next_slot(b, slot)) {
            const int use = b->index[slot] - 1;
            if (sm_tile_of(b->mosaic->choices[use]) == tile && use != ignored &&
                cells[use].level == cells[cell].level && abs(cells[use].column - x) <= d &&
                abs(cells[use].row - y) <= d)
                return true;
        }
    }
    return false;
}

bool sm_board_keeps_apart(const sm_board *b, int cell, int tile) {
    if (!b->owed)
        return !is_near(b, cell, tile, -1);
    return b->uses[tile] ? class_of(b, b->latest[tile]) == class_of(b, cell)
                         : b->owed[class_of(b, cell)] > 0 || b->spare > 0;
}

static void add_to_index(sm_board *b, int cell) {
    const sm_cell at = b->mosaic->cells[cell];
    const int side = b->mosaic->plan->distance + 1;
    uint32_t slot =
        first_slot(b, sm_tile_of(b->mosaic->choices[cell]), at.column / side, at.row / side);
    while (b->index[slot])
        slot = next_slot(b, slot);
    b->index[slot] = cell + 1;
}

void sm_board_put(sm_board *b, int cell, sm_choice choice) {
    const sm_mosaic_plan *p = b->mosaic->plan;
    const int tile = sm_tile_of(choice);
    if (b->owed && b->uses[tile] == 0 && b->owed[class_of(b, cell)] > 0)
        b->owed[class_of(b, cell)]--;
    else if (b->owed && b->uses[tile] == 0)
        b->spare--;
    b->mosaic->choices[cell] = choice;
    b->latest[tile] = cell;
    const bool was_last_extra = ++b->uses[tile] > p->least && --b->extra == 0;
    b->closed[tile] = b->uses[tile] >= (b->extra > 0 ? p->uses : p->least);
    for (int i = 0; was_last_extra && i < p->tile_count; i++)
        b->closed[i] = b->uses[i] >= p->least;
    if (b->bans.words)
        sm_ban_around(&b->bans, cell, tile);
    else if (p->distance > 0)
        add_to_index(b, cell);
}

/* Bans cannot be taken back, so the index takes over. */
static void drop_bans(sm_board *b) {
    for (int cell = 0; b->bans.words && cell < b->mosaic->plan->cell_count; cell++)
        if (b->mosaic->choices[cell] != SM_NO_CHOICE)
            add_to_index(b, cell);
    sm_bans_close(&b->bans);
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
        if (other % SM_MAX(1, SM_CELL_PACE / (open_count + 1)) == 0 &&
            !sm_lane_go_on(b->mosaic->lane))
            return false;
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
    b->extra += b->uses[sm_tile_of(taken)]-- > b->mosaic->plan->least;
    sm_board_put(b, cell, taken);
    sm_board_put(b, donor, given);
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
    drop_bans(b);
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
    sm_host_free(open);
    sm_host_free(candidates);
    sm_host_free(cells);
    return ok;
}

void sm_board_check(const sm_board *b) {
    const sm_mosaic_plan *p = b->mosaic->plan;
    for (int cell = 0; cell < p->cell_count && sm_lane_ok(b->mosaic->lane); cell++)
        if (b->mosaic->choices[cell] == SM_NO_CHOICE)
            sm_error_set(&b->mosaic->lane->error, SM_TOO_FEW_TILES,
                         "no way was found to meet min_uses=%d with min_distance=%d; lower "
                         "one of the two",
                         p->least, p->distance);
}

bool sm_board_confine(sm_board *b) {
    const sm_mosaic_plan *p = b->mosaic->plan;
    b->owed = sm_mosaic_array(b->mosaic, p->tile_count, sizeof *b->owed);
    if (!b->owed)
        return false;
    empty(b);
    b->spare = p->tile_count - sm_find_lattice(b->mosaic, &b->lattice, b->owed);
    if (!sm_lane_go_on(b->mosaic->lane))
        return false;
    return b->spare >= 0 ||
           sm_fail(&b->mosaic->lane->error, SM_TOO_FEW_TILES,
                   "no way was found to fill %dx%d cells with max_uses=%d and min_distance=%d from "
                   "%d tiles; %d would do, as would looser limits",
                   p->grid.columns, p->grid.rows, p->uses, p->distance, p->tile_count,
                   p->tile_count - b->spare);
}
