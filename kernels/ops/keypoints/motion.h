/* The kinds of map between two pictures, and least squares that keep to a kind. */
#pragma once

#include "kernels/base/common.h"

typedef enum { SM_HOMOGRAPHY, SM_AFFINE, SM_SIMILARITY, SM_TRANSLATION } sm_motion;

/* The unknowns are changes to a homography's first eight numbers, and up to two more. */
enum { SM_MOTION_UNKNOWNS = 8, SM_MOST_UNKNOWNS = SM_MOTION_UNKNOWNS + 2 };

/* Normal equations. Their right-hand side is the column after the last unknown's. */
typedef struct {
    int unknowns;
    double at[SM_MOST_UNKNOWNS][SM_MOST_UNKNOWNS + 1];
} sm_equations;

/* Spoils the equations. False if they don't determine the unknowns. */
bool sm_solve_motion(sm_equations *e, sm_motion motion, double *unknowns);

/* Its pieces follow, for a GPU's threads to share out. */

SM_SHARED bool sm_is_held(sm_motion motion, int unknown) {
    const unsigned held = motion == SM_AFFINE        ? 0xc0
                          : motion == SM_SIMILARITY  ? 0xd2
                          : motion == SM_TRANSLATION ? 0xdb
                                                     : 0;
    return held >> unknown & 1;
}

/* Makes one unknown a multiple of another, which then stands for both. */
SM_SHARED void sm_tie(sm_equations *e, int kept, int tied, double factor) {
    for (int j = 0; j <= e->unknowns; j++)
        e->at[kept][j] += factor * e->at[tied][j];
    for (int i = 0; i < e->unknowns; i++)
        e->at[i][kept] += factor * e->at[i][tied];
}

/* Returns what a pivot must exceed. */
SM_SHARED double sm_begin_solving(sm_equations *e, sm_motion motion) {
    const double least = 1e-10 * e->at[2][2];
    if (motion == SM_SIMILARITY) {
        sm_tie(e, 0, 4, 1);
        sm_tie(e, 3, 1, -1);
    }
    return least;
}

/* Clears a row of the pivot's unknown, in the columns from `first` to `last`, which follow the
 * pivot's. The equations are symmetric and not negative, so pivots can be taken in their order. */
SM_SHARED void sm_eliminate(sm_equations *e, int pivot, int row, int first, int last) {
    const double factor = e->at[row][pivot] / e->at[pivot][pivot];
    for (int j = first; row != pivot && j <= last; j++)
        e->at[row][j] -= factor * e->at[pivot][j];
}

SM_SHARED double sm_solution(const sm_equations *e, sm_motion motion, int unknown) {
    const bool tied = motion == SM_SIMILARITY && (unknown == 4 || unknown == 1);
    const int i = tied ? 4 - unknown : unknown;
    const double value = sm_is_held(motion, i) ? 0 : e->at[i][e->unknowns] / e->at[i][i];
    return tied && unknown == 1 ? -value : value;
}
