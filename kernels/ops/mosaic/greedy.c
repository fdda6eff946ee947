/* Greedy placement: of all pairs of a cell and a tile that the limits allow, the cheapest goes
 * next.
 *
 * Cells with equal features form a group, so that a flat background costs no more than one cell.
 * Each group holds a shortlist of its best tiles, which the lane renews when one runs out, and an
 * agenda orders the groups by their next cost. Ties go by a scrambled order of the cells, so that
 * no part of the picture is served last. */
#include <string.h>

#include "kernels/ops/mosaic/agenda.h"
#include "kernels/ops/mosaic/board.h"

enum { MATRIX_ENTRIES = 64 << 20 }; /* if all costs fit in this many, they are worked out once */
enum { PACE = 1 << 18 };            /* pairs that may be tried between two looks at the deadline */

typedef struct {
    int *members; /* those still without a tile come first */
    int first;    /* of those */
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
    sm_agenda agenda; /* each group at no more than its next cost */
    int effort;       /* pairs tried since the last look at the deadline */

    /* For renewing lists: on the host, and on the lane. */
    int strip;                 /* rows of the matrix */
    int *active, active_count; /* the groups that may still need one */
    int *due, *cells, *lane_cells;
    sm_wish *wishes, *lane_wishes;
    sm_choice *fetched, *lane_lists;
    uint32_t *matrix;
    uint8_t *lane_closed;
    uint64_t *ceilings;
} greedy;

static int strip_of(const sm_mosaic_plan *p, int rows) {
    return SM_CLAMP(MATRIX_ENTRIES / p->tile_count, 1, rows);
}

size_t sm_greedy_memory(const sm_mosaic_plan *p, bool on_host) {
    const size_t cells = p->cell_count, strip = strip_of(p, (int)cells), tiles = p->tile_count;
    const size_t list = SM_SHORTLIST * sizeof(sm_choice) + 2 * sizeof(sm_wish);
    return on_host ? (cells + strip) * list + cells * (sizeof(group) + 52) + 16 * tiles +
                         sm_agenda_memory(cells) + sm_bans_memory(p)
                   : strip * (tiles * sizeof(uint32_t) + list) +
                         tiles * (1 + (1 + SM_MOST_FORESEEN) * sizeof(uint64_t));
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
    uint64_t hash = 0, word;
    for (size_t i = 0; i < size; i += sizeof word) {
        memcpy(&word, feature + i, sizeof word);
        hash = ((hash ^ hash >> 32) + word) * 0x9e3779b97f4a7c15;
    }
    return sm_scramble((uint32_t)(hash >> 32));
}

/* `order` lists the cells. `table` has twice as many zeros, and gets a cell of each group, plus 1.
 */
static void number_groups(greedy *g, const uint8_t *features, const int *order, int *table) {
    const sm_matching *m = &g->mosaic->matching;
    const size_t size = sm_feature_size(m->metric, m->cuts), slots = 2 * (size_t)m->cell_count;
    for (int i = 0; i < m->cell_count; i++) /* in the order in which memory is quick to read */
        g->group_of[i] = (int)(hash_of(features + i * size, size) * slots >> 32);
    for (int i = 0; i < m->cell_count; i++) {
        if (i % SM_CELL_PACE == SM_CELL_PACE - 1 && !sm_lane_go_on(g->mosaic->lane))
            return;
        const uint8_t *own = features + order[i] * size;
        size_t at = g->group_of[order[i]];
        while (table[at] && memcmp(features + (table[at] - 1) * size, own, size) != 0)
            at = at + 1 == slots ? 0 : at + 1;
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
    sm_host_free(order);
    sm_host_free(features);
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

/* Where nothing but `max_uses` limits, the lane can tell which tiles will be gone before a group's
 * turn. Leaving those off the lists spares the host nearly all of its work. */
static void foresee(const greedy *g) {
    const sm_mosaic *m = g->mosaic;
    const sm_mosaic_plan *p = m->plan;
    if (m->routines->foresee && p->distance == 0 && p->least == 0 && p->uses <= SM_MOST_FORESEEN)
        m->routines->foresee(m->lane, g->ceilings, g->matrix, g->group_count, p->tile_count,
                             p->uses);
}

static bool prepare_lists(greedy *g) {
    const sm_mosaic *m = g->mosaic;
    const size_t strip = g->strip = strip_of(m->plan, g->group_count),
                 list = SM_SHORTLIST * sizeof(sm_choice);
    g->active = sm_mosaic_array(m, g->group_count, sizeof *g->active);
    g->due = sm_mosaic_array(m, strip, sizeof *g->due);
    g->cells = sm_mosaic_array(m, strip, sizeof *g->cells);
    g->wishes = sm_mosaic_array(m, strip, sizeof *g->wishes);
    g->lists = sm_host_alloc(g->group_count * list);
    g->fetched = sm_host_alloc(strip * list);
    if (!sm_agenda_open(&g->agenda, m, g->group_count))
        return false;
    if (!g->lists || !g->fetched)
        return sm_fail_memory(&m->lane->error);
    g->lane_cells = sm_lane_alloc(m->lane, strip * sizeof *g->cells);
    g->lane_wishes = sm_lane_alloc(m->lane, strip * sizeof *g->wishes);
    g->lane_lists = sm_lane_alloc(m->lane, strip * list);
    g->lane_closed = sm_lane_alloc(m->lane, m->plan->tile_count);
    g->matrix = sm_lane_alloc(m->lane, strip * m->plan->tile_count * sizeof *g->matrix);
    g->ceilings = sm_lane_alloc(m->lane, m->plan->tile_count * sizeof *g->ceilings);
    sm_lane_fill(m->lane, g->ceilings, 0xff, m->plan->tile_count * sizeof *g->ceilings);
    if (g->ceilings && has_whole_matrix(g)) {
        for (int i = 0; i < g->group_count; i++)
            g->cells[i] = g->groups[i].members[0];
        tabulate(g, g->group_count);
        foresee(g);
    }
    return sm_lane_wait(m->lane);
}

static const sm_choice *list_of(const greedy *g, int index) {
    return g->lists + (size_t)index * SM_SHORTLIST;
}

/* Passes the tiles that a group can't have, and returns the next in its list, if there is one. */
static sm_choice peek(greedy *g, int index) {
    group *own = &g->groups[index];
    const sm_choice *list = list_of(g, index);
    const bool is_alone = own->waiting == 1 && g->mosaic->plan->distance > 0;
    int next = own->next;
    while (next < SM_SHORTLIST && list[next] != SM_NO_CHOICE &&
           (is_alone ? !sm_board_allows(&g->board, own->first, sm_tile_of(list[next]))
                     : g->board.closed[sm_tile_of(list[next])]))
        next++;
    if (next > own->next)
        own->least = list[next - 1] + 1;
    own->next = next;
    return next < SM_SHORTLIST ? list[next] : SM_NO_CHOICE;
}

/* Lists of groups that follow each other go straight to their places. */
static void fetch_lists(greedy *g, int count) {
    const sm_mosaic *m = g->mosaic;
    const size_t list = SM_SHORTLIST * sizeof(sm_choice);
    const bool in_a_row = g->due[count - 1] - g->due[0] == count - 1;
    sm_choice *fetched = in_a_row ? g->lists + (size_t)g->due[0] * SM_SHORTLIST : g->fetched;
    if (!has_whole_matrix(g))
        tabulate(g, count);
    sm_lane_copy(m->lane, g->lane_wishes, g->wishes, count * sizeof *g->wishes);
    m->routines->shortlist(
        m->lane, g->lane_lists, g->lane_wishes, count,
        &(sm_prospects){g->matrix, m->plan->tile_count, g->lane_closed, g->ceilings});
    sm_lane_copy(m->lane, fetched, g->lane_lists, count * list);
    if (!sm_lane_wait(m->lane) || !sm_lane_go_on(m->lane))
        return;
    for (size_t i = 0; i < (size_t)count; i++, fetched += SM_SHORTLIST) {
        if (!in_a_row)
            memcpy(g->lists + (size_t)g->due[i] * SM_SHORTLIST, fetched, list);
        g->groups[g->due[i]].next = 0;
        g->groups[g->due[i]].exhausted = *fetched == SM_NO_CHOICE;
    }
}

/* Renews every list that is half used up, so that this is seldom needed. */
static void renew_lists(greedy *g) {
    const sm_mosaic *m = g->mosaic;
    int count = 0, active_count = 0;
    sm_lane_copy(m->lane, g->lane_closed, g->board.closed, m->plan->tile_count);
    for (int i = 0; i < g->active_count && sm_lane_ok(m->lane); i++) {
        const int index = g->active[i];
        const group *own = &g->groups[index];
        if (i % SM_CELL_PACE == SM_CELL_PACE - 1)
            sm_lane_go_on(m->lane);
        if (own->waiting == 0 || own->exhausted)
            continue;
        g->active[active_count++] = index;
        if (peek(g, index) != SM_NO_CHOICE && own->next < SM_SHORTLIST / 2)
            continue;
        g->due[count] = index;
        g->cells[count] = own->first;
        g->wishes[count] = (sm_wish){own->least, has_whole_matrix(g) ? index : count};
        if (++count == g->strip) {
            fetch_lists(g, count);
            count = 0;
        }
    }
    g->active_count = active_count;
    if (count > 0)
        fetch_lists(g, count);
}

/* Placing */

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
    own->first = own->members[0];
    own->least = choice + 1;
    own->next++;
}

static bool go_on(greedy *g, int effort) {
    if ((g->effort += effort) <= PACE)
        return sm_lane_ok(g->mosaic->lane);
    g->effort = 0;
    return sm_lane_go_on(g->mosaic->lane);
}

/* That a group's next tile can have, given what `peek` has found. */
static uint32_t least_cost(const group *own, sm_choice found) {
    return sm_cost_of(found == SM_NO_CHOICE ? own->least : found);
}

/* Serves a group for as long as its next tile costs no more than this, and then puts it off. */
static void serve(greedy *g, int index, uint32_t cost) {
    group *own = &g->groups[index];
    while (own->waiting > 0 && !own->exhausted && go_on(g, own->waiting + SM_SHORTLIST)) {
        const sm_choice choice = peek(g, index);
        const uint32_t next = least_cost(own, choice);
        if (next > cost) {
            sm_agenda_add(&g->agenda, index, next);
            return;
        }
        if (choice == SM_NO_CHOICE)
            renew_lists(g);
        else
            hand_out(g, own, choice);
    }
}

/* The lists have just come from the device, and the bans are many. Asking for all that the next
 * groups will read lets those misses overlap. GCC drops a call of a function that only prefetches,
 * so this is inline. */
SM_INLINE void prefetch(const greedy *g, const int *due, int count) {
    enum { AHEAD = 6 };
    for (int i = 0; i < count; i++) {
        const int index = due[i], next = g->groups[index].next;
        __builtin_prefetch(list_of(g, index) + next);
        __builtin_prefetch(list_of(g, index) + SM_MIN(next + 8, SM_SHORTLIST));
    }
    for (int i = 0; g->board.bans.words && i < count; i++) {
        const group *own = &g->groups[due[i]];
        const sm_choice *list = list_of(g, due[i]);
        for (int j = own->next; j < SM_MIN(own->next + AHEAD, SM_SHORTLIST); j++)
            if (list[j] != SM_NO_CHOICE)
                __builtin_prefetch(sm_ban_word(&g->board.bans, own->first, sm_tile_of(list[j])));
    }
}

/* Most have lost their tile while they waited, and are put off at once. */
static void serve_due(greedy *g, const int *due, int count) {
    int index;
    prefetch(g, due, count);
    for (int i = 0; i < count && go_on(g, SM_SHORTLIST); i++)
        sm_agenda_add(&g->agenda, due[i], least_cost(&g->groups[due[i]], peek(g, due[i])));
    for (uint32_t cost; sm_agenda_take(&g->agenda, &index, &cost);)
        serve(g, index, cost);
}

/* False if a cell is left without a tile, and the lane has not failed. */
static bool place(greedy *g) {
    for (int i = 0; i < g->group_count; i++) {
        group *own = &g->groups[i];
        *own = (group){own->members, own->members[0], own->size, own->size, .next = SM_SHORTLIST};
        g->active[i] = i;
    }
    g->active_count = g->group_count;
    renew_lists(g);
    for (int i = 0; i < g->group_count && sm_lane_ok(g->mosaic->lane); i++)
        sm_agenda_add(&g->agenda, i, sm_cost_of(*list_of(g, i)));
    int waiting = 0;
    for (int count; sm_lane_ok(g->mosaic->lane) && (count = sm_agenda_advance(&g->agenda));)
        serve_due(g, g->agenda.due, count);
    for (int i = 0; i < g->group_count; i++)
        waiting += g->groups[i].waiting;
    return waiting == 0 || !sm_lane_ok(g->mosaic->lane);
}

void sm_assign_greedily(const sm_mosaic *m) {
    greedy g = {.mosaic = m};
    /* Only `min_distance` can corner it. */
    if (sm_board_open(&g.board, m) && form_groups(&g) && prepare_lists(&g) && !place(&g) &&
        !sm_board_repair(&g.board) && sm_board_confine(&g.board) && !place(&g))
        sm_board_check(&g.board);
    sm_board_close(&g.board);
    sm_agenda_close(&g.agenda);
    void *const arrays[] = {g.members, g.group_of, g.groups, g.lists, g.fetched,
                            g.active,  g.due,      g.cells,  g.wishes};
    for (int i = 0; i < SM_COUNT(arrays); i++)
        sm_host_free(arrays[i]);
}
