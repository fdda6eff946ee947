/* Totals of partial sums, added in an order that gives the same bits on both back ends. */
#pragma once

#include "kernels/primitives/pass.h"

SM_BEGIN_C

enum { SM_FOLD = 32 };

typedef struct {
    double *parts; /* `count` rows of `width` */
    size_t count, step;
    int width;
} sm_folding;

SM_SHARED void sm_fold_group(const sm_folding *f, int column, int group) {
    const size_t first = group * f->step * SM_FOLD;
    double sum = 0;
    for (size_t row = first; row < SM_MIN(first + f->step * SM_FOLD, f->count); row += f->step)
        sum += f->parts[row * f->width + column];
    f->parts[first * f->width + column] = sum;
}

/* Adds up each column of `parts`, which it spoils, into the host's `totals`. Waits for the lane. */
bool sm_fold(sm_lane *lane, double *totals, double *parts, size_t count, int width);

SM_END_C
