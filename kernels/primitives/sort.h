#pragma once

#include "kernels/runtime/lane.h"

/* As qsort, as a lane's work. It takes a second copy of a long array from the lane. */
void sm_lane_sort(sm_lane *lane, void *items, int count, size_t size,
                  int (*compare)(const void *a, const void *b));
