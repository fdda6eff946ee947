/* Least-squares homographies, and what one does around a point. */
#pragma once

#include "kernels/ops/keypoints/homography.h"

typedef struct {
    double x, y, w; /* the point's image; w is not positive beyond the horizon */
} sm_projected;

static inline sm_projected sm_project(const sm_homography *h, double x, double y) {
    const double *m = h->m, w = m[6] * x + m[7] * y + m[8];
    return (sm_projected){(m[0] * x + m[1] * y + m[2]) / w, (m[3] * x + m[4] * y + m[5]) / w, w};
}

/* How `h` stretches and turns the surroundings of a point: a 2x2 matrix, row by row. */
void sm_local_map(const sm_homography *h, double x, double y, double map[4]);

/* Fits the matches, each counting `weight(context, match)` times. With a `guess` it takes a
 * Gauss-Newton step on the distances in `to`; without one it solves the linear equations. False if
 * the matches don't determine it. */
bool sm_solve_homography(sm_homography *h, const sm_match *matches, int count,
                         const sm_homography *guess,
                         double (*weight)(const void *context, const sm_match *match),
                         const void *context);
