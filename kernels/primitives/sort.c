/* qsort cannot be stopped, so it gets short runs, and those are merged in pairs. */
#include "kernels/primitives/sort.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/runtime/cpu/parallel.h"

enum { RUN = 1 << 16, COMPARISON_WORK = 16 };

typedef struct {
    const sm_lane *lane;
    uint8_t *from, *to;
    size_t count, size, run;
    int (*compare)(const void *a, const void *b);
} sorting;

static uint8_t *item_at(const sorting *s, size_t index) {
    return s->from + SM_MIN(index, s->count) * s->size;
}

static void sort_run(void *context, int run, int slot) {
    (void)slot;
    const sorting *s = context;
    const size_t first = run * s->run;
    qsort(item_at(s, first), SM_MIN(s->run, s->count - first), s->size, s->compare);
}

static void merge_pair(void *context, int pair, int slot) {
    (void)slot;
    const sorting *s = context;
    const size_t first = 2 * s->run * pair;
    const uint8_t *a = item_at(s, first), *b = item_at(s, first + s->run);
    const uint8_t *a_end = b, *b_end = item_at(s, first + 2 * s->run);
    uint8_t *to = s->to + first * s->size;
    for (size_t spent = 0; a < a_end || b < b_end;) {
        const uint8_t **least = b == b_end || (a < a_end && s->compare(a, b) <= 0) ? &a : &b;
        to = mempcpy(to, *least, s->size);
        *least += s->size;
        if (sm_lane_is_late_after(s->lane, &spent, COMPARISON_WORK))
            return;
    }
}

void sm_lane_sort(sm_lane *lane, void *items, int count, size_t size,
                  int (*compare)(const void *a, const void *b)) {
    uint8_t *spare = count > RUN ? sm_lane_alloc(lane, count * size) : NULL;
    sorting s = {lane, items, spare, count, size, RUN, compare};
    sm_lane_parallel(lane, SM_CEIL_DIV(count, RUN), sort_run, &s);
    for (; s.run < s.count; s.run *= 2) {
        sm_lane_parallel(lane, (int)SM_CEIL_DIV(s.count, 2 * s.run), merge_pair, &s);
        s.to = s.from;
        s.from = s.from == spare ? items : spare;
    }
    if (s.from != items)
        sm_lane_copy(lane, items, s.from, count * size);
    sm_lane_free(lane, spare);
}
