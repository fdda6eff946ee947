#include "kernels/primitives/projective.h"

sm_homography sm_product(const sm_homography *a, const sm_homography *b) {
    sm_homography p = {{0}};
    for (int i = 0; i < 9; i++)
        for (int k = 0; k < 3; k++)
            p.m[i] += a->m[i / 3 * 3 + k] * b->m[3 * k + i % 3];
    return p;
}

sm_homography sm_invert_homography(const sm_homography *h) {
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

sm_homography sm_conjugate(const sm_homography *h, const sm_homography *change) {
    const sm_homography back = sm_invert_homography(change), half = sm_product(h, &back);
    return sm_product(change, &half);
}
