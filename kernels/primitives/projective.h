/* Maps from one plane to another, as 3x3 matrices. Pixels' centres lie at whole numbers. */
#pragma once

#include "kernels/base/common.h"

SM_BEGIN_C

/* Row by row. */
typedef struct {
    double m[9];
} sm_homography;

typedef struct {
    double x, y, w; /* the point's image; w is not positive beyond the horizon */
} sm_projected;

SM_SHARED sm_projected sm_project(const sm_homography *h, double x, double y) {
    const double *m = h->m, w = m[6] * x + m[7] * y + m[8];
    const sm_projected p = {(m[0] * x + m[1] * y + m[2]) / w, (m[3] * x + m[4] * y + m[5]) / w, w};
    return p;
}

/* Scales about the origin, and then shifts. */
static inline sm_homography sm_scaling(double scale, double x, double y) {
    const sm_homography h = {{scale, 0, x, 0, scale, y, 0, 0, 1}};
    return h;
}

/* `b`, and then `a`. */
sm_homography sm_product(const sm_homography *a, const sm_homography *b);

sm_homography sm_invert_homography(const sm_homography *h);

/* `h` for points that `change` has moved, on both sides. */
sm_homography sm_conjugate(const sm_homography *h, const sm_homography *change);

SM_END_C
