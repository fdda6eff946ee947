/* Alignment by the pixels themselves, for a call of `align`. */
#pragma once

#include "kernels/ops/keypoints/motion.h"
#include "kernels/primitives/projective.h"
#include "kernels/runtime/op.h"

/* Adds to the call's estimates. */
void sm_plan_refining(sm_call *call);

/* Improves `h`, which leads from `image` to `other` if it is `fitted`. Says whether it now is. */
bool sm_refine(const sm_call *call, sm_lane *lane, sm_motion motion, bool fitted, sm_homography *h);
