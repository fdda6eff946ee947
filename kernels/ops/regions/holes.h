/* A hole is a region of the background that reaches no edge of the picture. */
#pragma once

#include "kernels/ops/regions/forest.h"

SM_BEGIN_C

typedef struct {
    sm_image to;
    sm_forest background;
} sm_holes;

SM_SHARED bool sm_reaches_edge(const sm_forest *f, uint32_t root) {
    const sm_region_extent e = f->extents[root];
    return e.left == 0 || sm_top_of(f, root) == 0 || (int)e.right == f->picture.shape.width - 1 ||
           (int)e.bottom == f->picture.shape.height - 1;
}

SM_SHARED void sm_fill_hole(const sm_holes *h, int x, int y) {
    uint32_t root;
    const bool outside =
        sm_root_at(&h->background, x, y, &root) && sm_reaches_edge(&h->background, root);
    sm_row(&h->to, y)[x] = outside ? 0 : UINT8_MAX;
}

SM_END_C
