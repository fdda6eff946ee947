/* Steps toward the map that lays a picture best on a fixed one, at one size of the two. */
#pragma once

#include <math.h>

#include "kernels/ops/keypoints/motion.h"
#include "kernels/ops/keypoints/overlap.h"

SM_BEGIN_C

enum { SM_MOST_STEPS = 25, SM_GAIN = SM_MOTION_UNKNOWNS };

/* Descents one after the other. Each takes steps until one is short enough, or none can be found.
 */
typedef struct {
    int count; /* may be 0 */
    sm_motion motions[2];
    double enough; /* in pixels */
} sm_course;

/* Where a course has led, and how the pictures' edges agree there. */
typedef struct {
    sm_homography back;
    double edges[SM_EDGE_SUMS];
} sm_arrival;

/* An entry of a step's equations, from the totals of the products. A little damping leaves alone
 * what the picture does not decide, such as a shift along stripes. */
SM_SHARED double sm_step_entry(const double *totals, int row, int column) {
    const double total = totals[sm_product_index(SM_MIN(row, column), SM_MAX(row, column))];
    return row == column && row < SM_MOTION_UNKNOWNS
               ? total + 1e-5 * (totals[sm_product_index(2, 2)] + totals[sm_product_index(5, 5)])
               : total;
}

/* Moves `back` by a solution, whose gain is positive. Returns about how far the corners go. */
SM_SHARED double sm_take_step(sm_homography *back, const sm_homography *frame, const double *x) {
    sm_homography move = sm_scaling(1, 0, 0);
    double distance = 0;
    for (int i = 0; i < SM_MOTION_UNKNOWNS; i++) {
        move.m[i] += x[i] / x[SM_GAIN] * frame->m[0];
        distance = fmax(distance, fabs(x[i] / x[SM_GAIN]));
    }
    const sm_homography unframe = sm_invert_homography(frame), undo = sm_invert_homography(&move),
                        in_pixels = sm_conjugate(&undo, &unframe);
    *back = sm_product(back, &in_pixels);
    return distance;
}

/* Follows the course from the overlap's `back`. `arrival` is host memory, and is set by the lane's
 * next wait. */
void sm_descend(sm_lane *lane, sm_arrival *arrival, const sm_overlap *o, sm_course course);
void sm_descend_cuda(sm_lane *lane, sm_arrival *arrival, const sm_overlap *o, sm_course course);

SM_END_C
