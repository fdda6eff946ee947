#include "kernels/ops/keypoints/motion.h"

/* Makes one unknown a multiple of another, which then stands for both. */
static void tie(sm_equations *e, int kept, int tied, double factor) {
    for (int j = 0; j <= e->unknowns; j++)
        e->at[kept][j] += factor * e->at[tied][j];
    for (int i = 0; i < e->unknowns; i++)
        e->at[i][kept] += factor * e->at[i][tied];
}

/* The equations are symmetric and not negative, so elimination needs no pivoting. */
bool sm_solve_motion(sm_equations *e, sm_motion motion, double *unknowns) {
    static const unsigned held[] = {
        [SM_AFFINE] = 0xc0, [SM_SIMILARITY] = 0xd2, [SM_TRANSLATION] = 0xdb};
    const int n = e->unknowns;
    const double least = 1e-10 * e->at[2][2];
    if (motion == SM_SIMILARITY) {
        tie(e, 0, 4, 1);
        tie(e, 3, 1, -1);
    }
    for (int i = 0; i < n; i++) {
        if (held[motion] >> i & 1)
            continue;
        if (!(e->at[i][i] > least))
            return false;
        for (int row = 0; row < n; row++) {
            const double factor = row == i ? 0 : e->at[row][i] / e->at[i][i];
            for (int j = i; j <= n; j++)
                e->at[row][j] -= factor * e->at[i][j];
        }
    }
    for (int i = 0; i < n; i++)
        unknowns[i] = held[motion] >> i & 1 ? 0 : e->at[i][n] / e->at[i][i];
    if (motion == SM_SIMILARITY) {
        unknowns[4] = unknowns[0];
        unknowns[1] = -unknowns[3];
    }
    return true;
}
