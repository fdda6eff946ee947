#include "kernels/ops/regions/forest.h"
#include "kernels/primitives/sort.h"
#include "kernels/runtime/cpu/parallel.h"

typedef struct {
    const sm_forest *forest;
    void (*step)(const sm_forest *f, int x, int y);
} pass;

static void step_rows(void *context, int first, int end) {
    const pass *p = context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < p->forest->across; x++)
            p->step(p->forest, x, y);
}

static void measure(const sm_forest *f, int x, int y) {
    if (y % SM_MEASURED_ROWS == 0)
        sm_add_share(f, sm_measure(f, x, y));
}

static void grow(sm_lane *lane, const sm_forest *f) {
    const pass passes[] = {
        {f, sm_plant}, {f, sm_join}, {f, sm_clear_roots}, {f, measure}, {f, sm_collect}};
    for (int i = 0; i < SM_COUNT(passes); i++)
        sm_lane_rows(lane, f->picture.shape.height, f->picture.shape.width, step_rows,
                     (void *)&passes[i]);
}

static int by_key(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void rank(sm_lane *lane, const sm_forest *f, int count, sm_region *regions, int listed) {
    sm_lane_sort(lane, f->keys, count, sizeof *f->keys, by_key);
    for (int i = 0; i < listed && sm_lane_ok(lane); i++)
        regions[i] = sm_region_of(f, i);
}

const sm_forest_routines *sm_forest_cpu(void) {
    static const sm_forest_routines routines = {grow, rank};
    return &routines;
}
