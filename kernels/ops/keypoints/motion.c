#include "kernels/ops/keypoints/motion.h"

bool sm_solve_motion(sm_equations *e, sm_motion motion, double *unknowns) {
    const int n = e->unknowns;
    const double least = sm_begin_solving(e, motion);
    for (int pivot = 0; pivot < n; pivot++) {
        if (sm_is_held(motion, pivot))
            continue;
        if (!(e->at[pivot][pivot] > least))
            return false;
        for (int row = 0; row < n; row++)
            sm_eliminate(e, pivot, row, pivot + 1, n);
    }
    for (int i = 0; i < n; i++)
        unknowns[i] = sm_solution(e, motion, i);
    return true;
}
