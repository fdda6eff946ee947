/* A homography from matched keypoints, or the verdict that two pictures don't show the same thing.
 * The same matches always give the same answer. */
#pragma once

#include "kernels/ops/keypoints/detector.h"
#include "kernels/ops/keypoints/motion.h"
#include "kernels/primitives/projective.h"

typedef struct {
    sm_keypoint from, to;
    float distance;
    bool distinctive, inlier;
} sm_match;

typedef struct {
    sm_match *matches;
    int count;
    sm_motion motion;
    double tolerance;
    bool oriented;
    sm_shape from, to;             /* the pictures' */
    const sm_cancel_token *cancel; /* once it fires, the search gives up */
    bool hurries;                  /* most of the matches are right, if any are */
} sm_fitting;

/* Marks the inliers and returns their number, or 0 for no homography. Its scale is such that the
 * inliers' third coordinates are positive. */
int sm_fit_homography(const sm_fitting *f, sm_homography *h);
