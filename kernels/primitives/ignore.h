/* Rectangles that a comparison leaves out, as "X,Y,W,H;X,Y,W,H". */
#pragma once

#include "kernels/primitives/mask.h"
#include "kernels/runtime/op.h"

SM_BEGIN_C

#define SM_IGNORE_PARAM                                                                            \
    { "ignore", SM_PARAM_TEXT, .help = "Up to 1,000 rectangles to leave out, as X,Y,W,H;X,Y,W,H." }

typedef struct {
    int left, top, right, bottom; /* the last two lie outside it */
} sm_ignored_box;

typedef struct {
    sm_image to, mask;
    const sm_ignored_box *rectangles;
    int count;
} sm_ignoring;

enum { SM_IGNORING_SPAN = 32 };

SM_SHARED void sm_allow_span(const sm_ignoring *g, int span, int y) {
    const int first = span * SM_IGNORING_SPAN,
              end = SM_MIN(first + SM_IGNORING_SPAN, g->to.shape.width);
    uint8_t *row = sm_row(&g->to, y);
    for (int x = first; x < end; x++)
        row[x] = !sm_is_masked(&g->mask, x, y);
    for (const sm_ignored_box *r = g->rectangles; r < g->rectangles + g->count; r++)
        if (y >= r->top && y < r->bottom)
            for (int x = SM_MAX(r->left, first); x < SM_MIN(r->right, end); x++)
                row[x] = 0;
}

/* Checks the call's `ignore`, and its mask against the output's size, which it may fall short of if
 * `padded`. Adds to the estimates. */
bool sm_plan_ignoring(sm_call *call, int mask, bool padded, sm_error *error);

/* The call's mask, if need be as a new image without its rectangles. With neither, no pixels. */
sm_image sm_allowed_pixels(const sm_call *call, int mask, sm_lane *lane);

SM_END_C
