/* What `align` takes from `match`. */
#pragma once

#include "kernels/ops/keypoints/homography.h"

typedef struct {
    int count, inliers; /* no inliers means no homography */
    int keypoints[2], found[2];
    sm_homography homography;
    sm_match matches[];
} sm_match_measurements;

/* Sets the estimates for finding the matches. */
bool sm_plan_matching(sm_call *call, sm_error *error);

/* Makes the call's measurements and returns them, or NULL. */
const sm_match_measurements *sm_find_matches(sm_call *call, sm_lane *lane);
