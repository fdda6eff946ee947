/* Alignment by the pixels themselves, for a call of `align`. */
#pragma once

#include "kernels/ops/keypoints/descent.h"
#include "kernels/runtime/op.h"

/* Adds to the call's estimates. */
void sm_plan_refining(sm_call *call);

enum { SM_MOST_LEVELS = 7 };

typedef struct {
    sm_lane *lane;
    sm_motion motion;
    int levels, trial;             /* the level on which the starts are compared */
    sm_overlap at[SM_MOST_LEVELS]; /* each half the size of the one before */
    const sm_arrival *unshifted;   /* from where the pictures lie */
} sm_refining;

/* Queues what needs no keypoints, so that a device works while the host fits those. */
void sm_begin_refining(sm_refining *r, const sm_call *call, sm_lane *lane, sm_motion motion);

/* Improves `h`, which leads from `image` to `other` if it is `fitted`. Says whether it now is. */
bool sm_finish_refining(const sm_refining *r, bool fitted, sm_homography *h);
