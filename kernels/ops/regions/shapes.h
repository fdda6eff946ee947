/* The labels of the listed regions, and the whole-number sums that their measures come from. */
#pragma once

#include "kernels/ops/regions/forest.h"
#include "kernels/primitives/grey.h"

SM_BEGIN_C

/* x and y count from the corner of the region's box. The last three count the pixels of its
 * outline that stand for a straight step, a diagonal one, and half of each. */
enum {
    SM_SUM_X,
    SM_SUM_Y,
    SM_SUM_XX,
    SM_SUM_XY,
    SM_SUM_YY,
    SM_SUM_LEVELS,
    SM_STRAIGHT,
    SM_DIAGONAL,
    SM_BENT,
    SM_SUMS
};

typedef struct {
    unsigned long long of[SM_SUMS];
} sm_shape_sums;

enum { SM_SHAPE_SPAN = 32 };

typedef struct {
    sm_forest forest;
    const sm_region *regions;
    uint32_t *ranks;  /* by node: a root's place in the list, from 1, or 0 */
    uint32_t *labels; /* by pixel */
    sm_image shown;   /* the labels as u16; may have no pixels */
    sm_image other;   /* what is averaged; may have no pixels */
    sm_shape_sums *sums;
} sm_shapes;

SM_SHARED void sm_rank_root(const sm_shapes *s, int rank, int row) {
    (void)row;
    s->ranks[(uint32_t)s->forest.keys[rank]] = rank + 1;
}

SM_SHARED void sm_label_pixel(const sm_shapes *s, int x, int y) {
    uint32_t root;
    const uint32_t label = sm_root_at(&s->forest, x, y, &root) ? s->ranks[root] : 0;
    s->labels[(size_t)y * s->forest.picture.shape.width + x] = label;
    if (s->shown.data)
        ((uint16_t *)sm_row(&s->shown, y))[x] = (uint16_t)label;
}

SM_SHARED uint32_t sm_label_at(const sm_shapes *s, int x, int y) {
    return x >= 0 && y >= 0 && sm_covers(&s->forest.picture, x, y)
               ? s->labels[(size_t)y * s->forest.picture.shape.width + x]
               : 0;
}

SM_SHARED bool sm_on_outline(const sm_shapes *s, uint32_t label, int x, int y) {
    return sm_label_at(s, x, y) == label &&
           (sm_label_at(s, x - 1, y) != label || sm_label_at(s, x + 1, y) != label ||
            sm_label_at(s, x, y - 1) != label || sm_label_at(s, x, y + 1) != label);
}

/* Benkrid and Crookes's estimate, by how many neighbours at the sides and corners are outline too.
 */
SM_SHARED void sm_add_outline(sm_shape_sums *own, const sm_shapes *s, uint32_t label, int x,
                              int y) {
    int sides = 0, corners = 0;
    for (int i = 0; i < 9; i++)
        if (i != 4 && sm_on_outline(s, label, x + i % 3 - 1, y + i / 3 - 1))
            sides += i % 2, corners += 1 - i % 2;
    own->of[SM_STRAIGHT] += (sides == 2 || sides == 3) && corners <= 2;
    own->of[SM_DIAGONAL] += (sides == 0 && corners == 2) || (sides == 1 && corners == 3);
    own->of[SM_BENT] += sides == 1 && (corners == 1 || corners == 2);
}

/* Adds the run that begins at `x`, up to `end`, and returns where it ends. */
SM_SHARED int sm_add_run(const sm_shapes *s, uint32_t label, int x, int end, int y) {
    const sm_region box = s->regions[label - 1];
    sm_shape_sums own = {{0}};
    for (; x < end && sm_label_at(s, x, y) == label; x++) {
        const unsigned long long u = x - box.x, v = y - box.y;
        own.of[SM_SUM_X] += u, own.of[SM_SUM_Y] += v;
        own.of[SM_SUM_XX] += u * u, own.of[SM_SUM_XY] += u * v, own.of[SM_SUM_YY] += v * v;
        if (s->other.data)
            own.of[SM_SUM_LEVELS] += sm_level_of(sm_row(&s->other, y), s->other.shape, x);
        if (sm_on_outline(s, label, x, y))
            sm_add_outline(&own, s, label, x, y);
    }
    for (int i = 0; i < SM_SUMS; i++)
        if (own.of[i])
            SM_ADD_TO(&s->sums[label - 1].of[i], own.of[i]);
    return x;
}

SM_SHARED void sm_add_span(const sm_shapes *s, int span, int y) {
    for (int x = span * SM_SHAPE_SPAN, end = x + SM_SHAPE_SPAN; x < end;) {
        const uint32_t label = sm_label_at(s, x, y);
        x = label ? sm_add_run(s, label, x, end, y) : x + 1;
    }
}

/* Adds to the call's estimates for labels, and for the sums of so many regions. */
void sm_plan_shapes(sm_call *call, size_t summed);

/* Takes `s` with its forest, its `listed` regions and its images. `sums` is the host's, or NULL. */
void sm_find_shapes(sm_lane *lane, sm_shapes s, int listed, sm_shape_sums *sums);

/* Appends a region's measures as JSON members, each after a comma. */
bool sm_write_measures(sm_buffer *to, const sm_region *r, const sm_shape_sums *sums,
                       bool with_mean);

SM_END_C
