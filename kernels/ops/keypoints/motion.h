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
