/* Local binary patterns: what the two back ends share. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

typedef struct {
    int radius;
    int columns, rows; /* of the grid */
    int bins;
    bool identity;  /* the table changes nothing */
    uint8_t border; /* the null id */
    uint8_t table[256];
} sm_patterns;

/* Clockwise from the top left, highest first. The pointers are to the centre's column. */
#define SM_PATTERN(above, level, below, r)                                                         \
    (((above)[-(r)] >= *(level)) << 7 | (*(above) >= *(level)) << 6 |                              \
     ((above)[r] >= *(level)) << 5 | ((level)[r] >= *(level)) << 4 |                               \
     ((below)[r] >= *(level)) << 3 | (*(below) >= *(level)) << 2 |                                 \
     ((below)[-(r)] >= *(level)) << 1 | ((level)[-(r)] >= *(level)))

SM_SHARED bool sm_is_inner(int at, int side, int radius) {
    return at >= radius && at < side - radius;
}

SM_SHARED uint8_t sm_pattern_of_floats(const sm_image *grey, const sm_patterns *p, int x, int y) {
    const int r = p->radius;
    if (!sm_is_inner(x, grey->shape.width, r) || !sm_is_inner(y, grey->shape.height, r))
        return p->border;
    const float *above = (const float *)sm_row(grey, y - r) + x,
                *level = (const float *)sm_row(grey, y) + x;
    const float *below = (const float *)sm_row(grey, y + r) + x;
    return p->table[SM_PATTERN(above, level, below, r)];
}

/* Where cell `index` of `count` begins, kept within the border. */
SM_SHARED int sm_cell_edge(int index, int count, int side, int radius) {
    return SM_CLAMP(index * side / count, radius, SM_MAX(side - radius, radius));
}

typedef struct {
    /* From one channel of u8 or f32. */
    void (*code)(sm_lane *lane, const sm_image *to, const sm_image *grey, const sm_patterns *p);

    /* Fills `bins` counts for each cell. */
    void (*count)(sm_lane *lane, uint64_t *counts, const sm_image *codes, const sm_patterns *p);
} sm_pattern_routines;

const sm_pattern_routines *sm_patterns_cpu(void);
const sm_pattern_routines *sm_patterns_cuda(void);

SM_END_C
