#include "kernels/ops/diff/clusters.h"

#include <stdlib.h>

enum { SQUARE_WORK = 32 };

static const sm_cluster nothing = {INT32_MAX, INT32_MAX, -1, -1, 0};

typedef struct {
    sm_tally *tallies;
    uint32_t *stack, *top;
    int columns, rows;
    const sm_lane *lane;
    size_t spent;
} search;

static sm_cluster joined(sm_cluster a, sm_cluster b) {
    return (sm_cluster){SM_MIN(a.left, b.left), SM_MIN(a.top, b.top), SM_MAX(a.right, b.right),
                        SM_MAX(a.bottom, b.bottom), a.changed + b.changed};
}

static void take(search *s, sm_cluster *c, int column, int row) {
    const uint32_t index = (uint32_t)row * s->columns + column;
    sm_tally *t = &s->tallies[index];
    const int x = column * SM_TALLY_SIDE, y = row * SM_TALLY_SIDE;
    if (t->changed == 0)
        return;
    *c = joined(*c, (sm_cluster){x + t->left, y + t->top, x + t->right, y + t->bottom, t->changed});
    t->changed = 0;
    *s->top++ = index;
}

static sm_cluster flood(search *s, int column, int row) {
    sm_cluster c = nothing;
    s->top = s->stack;
    take(s, &c, column, row);
    while (s->top > s->stack && !sm_lane_is_late_after(s->lane, &s->spent, SQUARE_WORK)) {
        const uint32_t index = *--s->top;
        const int x = (int)(index % s->columns), y = (int)(index / s->columns);
        for (int v = SM_MAX(y - 1, 0); v <= SM_MIN(y + 1, s->rows - 1); v++)
            for (int u = SM_MAX(x - 1, 0); u <= SM_MIN(x + 1, s->columns - 1); u++)
                take(s, &c, u, v);
    }
    return c;
}

static int by_size(const void *first, const void *second) {
    const sm_cluster *a = first, *b = second;
    return a->changed != b->changed ? (a->changed < b->changed) - (a->changed > b->changed)
           : a->top != b->top       ? a->top - b->top
                                    : a->left - b->left;
}

static void keep_largest(sm_clusters *c) {
    qsort(c->largest, c->count, sizeof *c->largest, by_size);
    c->count = SM_MIN(c->count, SM_MOST_CLUSTERS);
}

void sm_find_clusters(sm_clusters *to, sm_tally *tallies, uint32_t *stack, int columns, int rows,
                      const sm_lane *lane) {
    search s = {tallies, stack, stack, columns, rows, lane, 0};
    const sm_tally *t = tallies;
    to->all = nothing;
    to->antialiased = to->ignored = to->count = 0;
    for (int row = 0;
         row < rows && !sm_lane_is_late_after(lane, &s.spent, (size_t)SQUARE_WORK * columns);
         row++) {
        for (int column = 0; column < columns; column++, t++) {
            to->antialiased += t->antialiased;
            to->ignored += t->ignored;
            if (t->changed == 0)
                continue;
            to->all = joined(to->all, to->largest[to->count++] = flood(&s, column, row));
            if (to->count == SM_COUNT(to->largest))
                keep_largest(to);
        }
    }
    keep_largest(to);
}
