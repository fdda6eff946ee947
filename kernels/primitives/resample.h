/* A part of a picture brought to another size, with Pillow's filters and its placing of them. */
#pragma once

#include "kernels/runtime/op.h"

typedef enum { SM_LANCZOS, SM_LINEAR, SM_NEAREST } sm_filter;

/* The pixels that are left out before and after what an axis shows. They need not be whole. */
typedef struct {
    double before, after;
} sm_margins;

/* Planning looks only at the images' shapes. */
typedef struct {
    sm_image to, from;
    sm_filter filter;
    sm_margins across, down;
} sm_resampling;

/* Adds to the call's estimates. They hold wherever the part lies. */
void sm_plan_resampling(sm_call *call, const sm_resampling *r);

void sm_resample(sm_lane *lane, const sm_resampling *r);

/* `side` scaled by `to` over `from`, and at least 1. What is too long to be made stays too long. */
int sm_in_proportion(int side, int from, int to);
