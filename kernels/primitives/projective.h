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
SM_SHARED sm_homography sm_scaling(double scale, double x, double y) {
    const sm_homography h = {{scale, 0, x, 0, scale, y, 0, 0, 1}};
    return h;
}

/* `b`, and then `a`. */
SM_SHARED sm_homography sm_product(const sm_homography *a, const sm_homography *b) {
    sm_homography p = {{0}};
    for (int i = 0; i < 9; i++)
        for (int k = 0; k < 3; k++)
            p.m[i] += a->m[i / 3 * 3 + k] * b->m[3 * k + i % 3];
    return p;
}

SM_SHARED sm_homography sm_invert_homography(const sm_homography *h) {
    sm_homography inverse;
    for (int i = 0; i < 9; i++) {
        const int r1 = (i % 3 + 1) % 3 * 3, r2 = (i % 3 + 2) % 3 * 3, c1 = (i / 3 + 1) % 3,
                  c2 = (i / 3 + 2) % 3;
        inverse.m[i] = h->m[r1 + c1] * h->m[r2 + c2] - h->m[r1 + c2] * h->m[r2 + c1];
    }
    const double determinant =
        h->m[0] * inverse.m[0] + h->m[1] * inverse.m[3] + h->m[2] * inverse.m[6];
    for (int i = 0; i < 9; i++)
        inverse.m[i] /= determinant;
    return inverse;
}

/* `h` for points that `change` has moved, on both sides. */
SM_SHARED sm_homography sm_conjugate(const sm_homography *h, const sm_homography *change) {
    const sm_homography back = sm_invert_homography(change), half = sm_product(h, &back);
    return sm_product(change, &half);
}

SM_END_C
