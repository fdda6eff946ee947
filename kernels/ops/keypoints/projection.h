/* Least-squares homographies, and what one does around a point. */
#pragma once

#include "kernels/ops/keypoints/homography.h"

/* How `h` stretches and turns the surroundings of a point: a 2x2 matrix, row by row. */
void sm_local_map(const sm_homography *h, double x, double y, double map[4]);

/* Fits the matches, each counting `weight(context, match)` times. With a `guess` it takes a
 * Gauss-Newton step on the distances in `to`; without one it solves the linear equations. False if
 * the matches don't determine it. */
bool sm_solve_homography(sm_homography *h, sm_motion motion, const sm_match *matches, int count,
                         const sm_homography *guess,
                         double (*weight)(const void *context, const sm_match *match),
                         const void *context);
