/* Greedy placement: of all pairs of a cell and a tile that the limits allow, the cheapest goes
 * next.
 *
 * Cells with equal features form a group, so that a flat background costs no more than one cell.
 * Each group holds a shortlist of its best tiles, which the lane renews when one runs out, and a
 * heap orders the groups by their next cost. Ties go by a scrambled order of the cells, so that no
 * part of the picture is served last. */
#include <stdlib.h>
#include <string.h>

#include "kernels/ops/mosaic/board.h"

enum { MATRIX_ENTRIES = 64 << 20 }; /* if all costs fit in this many, they are worked out once */
enum { PACE = 1 << 18 };            /* pairs that may be tried between two looks at the deadline */

typedef struct {
    int *members; /* those still without a tile come first */
    int size, waiting;
    int next;        /* in its list */
    bool exhausted;  /* no tile is left for it */
    sm_choice least; /* what comes before this, it has passed */
} group;

typedef struct {
    const sm_mosaic *mosaic;
    sm_board board;
    int *members, *group_of;
    group *groups;
    int group_count;
    sm_choice *lists; /* SM_SHORTLIST for each group */
    uint64_t *heap;   /* no more than its next cost << 32 | group */

    /* For renewing lists: on the host, and on the lane. */
    int strip; /* rows of the matrix */
    int *due, *cells, *lane_cells;
    sm_wish *wishes, *lane_wishes;
    sm_choice *fetched, *lane_lists;
    uint32_t *matrix;
    uint8_t *lane_closed;
} greedy;

static int strip_of(const sm_mosaic_plan *p, int rows) {
    return SM_CLAMP(MATRIX_ENTRIES / p->tile_count, 1, rows);
}

size_t sm_greedy_memory(const sm_mosaic_plan *p, bool on_host) {
    const size_t cells = p->cell_count, strip = strip_of(p, (int)cells), tiles = p->tile_count;
    const size_t list = SM_SHORTLIST * sizeof(sm_choice) + 2 * sizeof(sm_wish);
    return on_host ? (cells + strip) * list + cells * (sizeof(group) + 56) + 16 * tiles
                   : strip * (tiles * sizeof(uint32_t) + list) + tiles;
}

/* Grouping */

/* Lists the cells in the order of sm_scramble, by a radix sort. `spare` has room for as many. */
static void shuffle(int *order, int *spare, int count) {
    for (int i = 0; i < count; i++)
        order[i] = i;
    for (int shift = 0; shift < 32; shift += 8) {
        int starts[257] = {0}, *from = shift % 16 ? spare : order, *to = shift % 16 ? order : spare;
        for (int i = 0; i < count; i++)
            starts[1 + (sm_scramble(from[i]) >> shift & 255)]++;
        for (int i = 1; i < 256; i++)
            starts[i] += starts[i - 1];
        for (int i = 0; i < count; i++)
            to[starts[sm_scramble(from[i]) >> shift & 255]++] = from[i];
    }
}

static uint32_t hash_of(const uint8_t *feature, size_t size) {
    uint32_t hash = 0, word;
    for (size_t i = 0; i < size; i += sizeof word) {
        memcpy(&word, feature + i, sizeof word);
        hash = sm_scramble(hash + word);
    }
    return hash;
}

/* `order` lists the cells. `table` has twice as many zeros, and gets a cell of each group, plus 1.
 */
static void number_groups(greedy *g, const uint8_t *features, const int *order, int *table) {
    const sm_matching *m = &g->mosaic->matching;
    const size_t size = sm_feature_size(m->metric, m->cuts), slots = 2 * (size_t)m->cell_count;
    for (int i = 0; i < m->cell_count; i++) {
        if (i % SM_CELL_PACE == SM_CELL_PACE - 1 && !sm_lane_go_on(g->mosaic->lane))
            return;
        const uint8_t *own = features + order[i] * size;
        size_t at = hash_of(own, size) % slots;
        while (table[at] && memcmp(features + (table[at] - 1) * size, own, size) != 0)
            at = (at + 1) % slots;
        g->group_of[order[i]] = table[at] ? g->group_of[table[at] - 1] : g->group_count++;
        g->groups[g->group_of[order[i]]].size++;
        table[at] = order[i] + 1;
    }
    for (int i = 0, start = 0; i < g->group_count; start += g->groups[i++].size)
        g->groups[i].members = g->members + start;
    for (int i = 0; i < m->cell_count; i++) {
        group *own = &g->groups[g->group_of[order[i]]];
        own->members[own->waiting++] = order[i];
    }
}

static bool form_groups(greedy *g) {
    const sm_mosaic *m = g->mosaic;
    const size_t cells = m->matching.cell_count,
                 size = sm_feature_size(m->plan->metric, m->plan->grid.cuts);
    g->members = sm_mosaic_array(m, cells, sizeof *g->members);
    g->group_of = sm_mosaic_array(m, cells, sizeof *g->group_of);
    g->groups = sm_mosaic_array(m, cells, sizeof *g->groups);
    uint8_t *features = sm_mosaic_array(m, cells, size);
    int *order = sm_mosaic_array(m, 3 * cells, sizeof *order);
    sm_lane_copy(m->lane, features, m->matching.cells, cells * size);
    if (sm_lane_wait(m->lane) && order) {
        shuffle(order, g->members, (int)cells);
        number_groups(g, features, order, order + cells);
    }
    free(order);
    free(features);
    return g->group_count > 0 && sm_lane_ok(m->lane);
}

/* Shortlists */

static bool has_whole_matrix(const greedy *g) {
    return g->strip == g->group_count;
}

/* Fills the matrix for the first `count` of `cells`. */
static void tabulate(const greedy *g, int count) {
    const sm_mosaic *m = g->mosaic;
    sm_lane_copy(m->lane, g->lane_cells, g->cells, count * sizeof *g->cells);
    m->routines->tabulate(m->lane, g->matrix, g->lane_cells, count, &m->matching);
}

static bool prepare_lists(greedy *g) {
    const sm_mosaic *m = g->mosaic;
    const size_t strip = g->strip = strip_of(m->plan, g->group_count),
                 list = SM_SHORTLIST * sizeof(sm_choice);
    g->lists = sm_mosaic_array(m, g->group_count, list);
    g->heap = sm_mosaic_array(m, g->group_count, sizeof *g->heap);
    g->due = sm_mosaic_array(m, strip, sizeof *g->due);
    g->cells = sm_mosaic_array(m, strip, sizeof *g->cells);
    g->wishes = sm_mosaic_array(m, strip, sizeof *g->wishes);
    if (sm_lane_ok(m->lane) && !(g->fetched = sm_host_alloc(strip * list)))
        return sm_fail_memory(&m->lane->error);
    g->lane_cells = sm_lane_alloc(m->lane, strip * sizeof *g->cells);
    g->lane_wishes = sm_lane_alloc(m->lane, strip * sizeof *g->wishes);
    g->lane_lists = sm_lane_alloc(m->lane, strip * list);
    g->lane_closed = sm_lane_alloc(m->lane, m->plan->tile_count);
    g->matrix = sm_lane_alloc(m->lane, strip * m->plan->tile_count * sizeof *g->matrix);
    if (g->matrix && has_whole_matrix(g)) {
        for (int i = 0; i < g->group_count; i++)
            g->cells[i] = g->groups[i].members[0];
        tabulate(g, g->group_count);
    }
    return sm_lane_wait(m->lane);
}

/* Passes the tiles that a group can't have, and returns the next in its list, if there is one. */
static sm_choice peek(greedy *g, int index) {
    group *own = &g->groups[index];
    for (const sm_choice *list = g->lists + (size_t)index * SM_SHORTLIST; own->next < SM_SHORTLIST;
         own->next++) {
        const sm_choice choice = list[own->next];
        if (choice == SM_NO_CHOICE)
            break;
        if (own->waiting == 1 ? sm_board_allows(&g->board, own->members[0], sm_tile_of(choice))
                              : !g->board.closed[sm_tile_of(choice)])
            return choice;
        own->least = choice + 1;
    }
    return SM_NO_CHOICE;
}

static void fetch_lists(greedy *g, int count) {
    const sm_mosaic *m = g->mosaic;
    const size_t list = SM_SHORTLIST * sizeof(sm_choice);
    if (!has_whole_matrix(g))
        tabulate(g, count);
    sm_lane_copy(m->lane, g->lane_wishes, g->wishes, count * sizeof *g->wishes);
    m->routines->shortlist(m->lane, g->lane_lists, g->lane_wishes, count, g->matrix, g->lane_closed,
                           m->plan->tile_count);
    sm_lane_copy(m->lane, g->fetched, g->lane_lists, count * list);
    if (!sm_lane_wait(m->lane) || !sm_lane_go_on(m->lane))
        return;
    for (size_t i = 0; i < (size_t)count; i++) {
        memcpy(g->lists + (size_t)g->due[i] * SM_SHORTLIST, g->fetched + i * SM_SHORTLIST, list);
        g->groups[g->due[i]].next = 0;
        g->groups[g->due[i]].exhausted = g->fetched[i * SM_SHORTLIST] == SM_NO_CHOICE;
    }
}

/* Renews every list that is half used up, so that this is seldom needed. */
static void renew_lists(greedy *g) {
    const sm_mosaic *m = g->mosaic;
    int count = 0;
    sm_lane_copy(m->lane, g->lane_closed, g->board.closed, m->plan->tile_count);
    for (int i = 0; i < g->group_count && sm_lane_ok(m->lane); i++) {
        const group *own = &g->groups[i];
        if (i % SM_CELL_PACE == SM_CELL_PACE - 1)
            sm_lane_go_on(m->lane);
        const bool active = own->waiting > 0 && !own->exhausted;
        if (active && (peek(g, i) == SM_NO_CHOICE || own->next >= SM_SHORTLIST / 2)) {
            g->due[count] = i;
            g->cells[count] = own->members[0];
            g->wishes[count] = (sm_wish){own->least, has_whole_matrix(g) ? i : count};
            count++;
        }
        if (count == g->strip || (count > 0 && i == g->group_count - 1)) {
            fetch_lists(g, count);
            count = 0;
        }
    }
}

/* Placing */

static void replace_top(uint64_t *heap, int count, uint64_t key) {
    int at = 0;
    for (int child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (heap[child] >= key)
            break;
        heap[at] = heap[child];
    }
    heap[at] = key;
}

/* Gives a tile to as many of a group as may have it. */
static void hand_out(greedy *g, group *own, sm_choice choice) {
    for (int i = own->waiting - 1; i >= 0 && !g->board.closed[sm_tile_of(choice)]; i--) {
        const int cell = own->members[i];
        if (!sm_board_allows(&g->board, cell, sm_tile_of(choice)))
            continue;
        sm_board_put(&g->board, cell, choice);
        own->members[i] = own->members[--own->waiting];
        own->members[own->waiting] = cell;
    }
    own->least = choice + 1;
    own->next++;
}

/* Returns whether every cell got a tile. */
static bool place(greedy *g) {
    bool whole = true;
    for (int i = 0; i < g->group_count; i++) {
        group *own = &g->groups[i];
        *own = (group){own->members, own->size, own->size, .next = SM_SHORTLIST};
        g->heap[i] = i;
    }
    for (int count = g->group_count, effort = 0; count > 0 && sm_lane_ok(g->mosaic->lane);) {
        const int index = (int)(uint32_t)g->heap[0];
        group *own = &g->groups[index];
        effort += own->waiting + SM_SHORTLIST;
        if (effort > PACE) {
            sm_lane_go_on(g->mosaic->lane);
            effort = 0;
        }
        if (own->waiting == 0 || own->exhausted) {
            whole &= own->waiting == 0;
            count--;
            replace_top(g->heap, count, g->heap[count]);
            continue;
        }
        const sm_choice choice = peek(g, index);
        const uint64_t key =
            (choice == SM_NO_CHOICE ? own->least : choice) >> 32 << 32 | (uint32_t)index;
        if (key > g->heap[0])
            replace_top(g->heap, count, key);
        else if (choice == SM_NO_CHOICE)
            renew_lists(g);
        else
            hand_out(g, own, choice);
    }
    return whole;
}

void sm_assign_greedily(const sm_mosaic *m) {
    greedy g = {.mosaic = m};
    /* Only `min_distance` can corner it. */
    if (sm_board_open(&g.board, m) && form_groups(&g) && prepare_lists(&g) && !place(&g) &&
        !sm_board_repair(&g.board) && sm_board_confine(&g.board) && !place(&g))
        sm_board_check(&g.board);
    sm_board_close(&g.board);
    sm_host_free(g.fetched);
    void *const arrays[] = {g.members, g.group_of, g.groups, g.lists,
                            g.heap,    g.due,      g.cells,  g.wishes};
    for (int i = 0; i < SM_COUNT(arrays); i++)
        free(arrays[i]);
}
