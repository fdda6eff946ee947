/* The features of a stored picture, in the device's cache. */
#pragma once

#include "kernels/ops/keypoints/features.h"

/* As sm_detect_in, for matching the call's `other`. If that is a stored picture, it is searched
 * only once for each setting of the call's first `settings` parameters, which are the detector's.
 */
sm_features sm_recall_scene(const sm_call *call, sm_lane *lane, int settings);
