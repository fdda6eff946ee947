/* A Gaussian blur with OpenCV's kernel size and border. */
#pragma once

#include "kernels/runtime/op.h"

enum { SM_MOST_SIGMA = 250 };

typedef struct {
    int radius;
    double weights[4 * SM_MOST_SIGMA + 1]; /* by the distance from the middle */
} sm_bell;

sm_bell sm_bell_of(sm_shape shape, double sigma);

/* Adds to the call's estimates. The scratch is given back after each blur, but not the host's. */
void sm_plan_gaussian(sm_call *call, sm_shape shape, double sigma);

void sm_gaussian(sm_lane *lane, const sm_image *to, const sm_image *from, double sigma);
