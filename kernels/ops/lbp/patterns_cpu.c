#include <string.h>

#include "kernels/ops/lbp/patterns.h"
#include "kernels/runtime/cpu/parallel.h"

typedef struct {
    const sm_image *codes, *grey;
    const sm_patterns *p;
    uint64_t *counts;
} task;

SM_VECTORISED static void code_bytes(uint8_t *restrict to, const uint8_t *level, ptrdiff_t down,
                                     ptrdiff_t r, int count) {
    for (int x = 0; x < count; x++)
        to[x] = (uint8_t)SM_PATTERN(level + x - down, level + x, level + x + down, r);
}

static void code_rows(void *context, int first, int end) {
    const task *t = context;
    const sm_patterns p = *t->p;
    const sm_image grey = *t->grey;
    const int width = grey.shape.width, r = p.radius;
    for (int y = first; y < end; y++) {
        uint8_t *to = memset(sm_row(t->codes, y), p.border, width);
        if (!sm_is_inner(y, grey.shape.height, r) || width <= 2 * r)
            continue;
        for (int x = r; grey.shape.dtype == SM_F32 && x < width - r; x++)
            to[x] = sm_pattern_of_floats(&grey, &p, x, y);
        if (grey.shape.dtype == SM_F32)
            continue;
        code_bytes(to + r, sm_row(&grey, y) + r, r * (ptrdiff_t)grey.stride, r, width - 2 * r);
        for (int x = r; !p.identity && x < width - r; x++)
            to[x] = p.table[to[x]];
    }
}

static void code(sm_lane *lane, const sm_image *to, const sm_image *grey, const sm_patterns *p) {
    sm_lane_rows(lane, to->shape.height, grey->stride, code_rows, &(task){to, grey, p, NULL});
}

/* Adds what lies in some rows of the picture to the cells that they cross. */
static void count_rows(void *context, int first, int end) {
    const task *t = context;
    const sm_patterns *p = t->p;
    const sm_shape shape = t->codes->shape;
    for (int row = 0; row < p->rows; row++) {
        const int top = SM_MAX(first, sm_cell_edge(row, p->rows, shape.height, p->radius));
        const int bottom = SM_MIN(end, sm_cell_edge(row + 1, p->rows, shape.height, p->radius));
        for (int column = 0; top < bottom && column < p->columns; column++) {
            const int left = sm_cell_edge(column, p->columns, shape.width, p->radius);
            const int right = sm_cell_edge(column + 1, p->columns, shape.width, p->radius);
            uint32_t own[2][256] = {
                {0}}; /* two, so that a run of one code doesn't wait for itself */
            for (int y = top; y < bottom; y++)
                for (int x = left; x < right; x++)
                    own[x & 1][sm_row(t->codes, y)[x]]++;
            uint64_t *counts = t->counts + (size_t)(row * p->columns + column) * p->bins;
            for (int i = 0; i < p->bins; i++)
                __atomic_fetch_add(counts + i, own[0][i] + own[1][i], __ATOMIC_RELAXED);
        }
    }
}

static void count(sm_lane *lane, uint64_t *counts, const sm_image *codes, const sm_patterns *p) {
    sm_lane_fill(lane, counts, 0, sizeof *counts * p->columns * p->rows * p->bins);
    sm_lane_rows(lane, codes->shape.height, codes->stride, count_rows,
                 &(task){codes, NULL, p, counts});
}

const sm_pattern_routines *sm_patterns_cpu(void) {
    static const sm_pattern_routines routines = {code, count};
    return &routines;
}
