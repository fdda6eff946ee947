/* Changes that lie near each other, found on the host from a comparison's tallies. */
#pragma once

#include "kernels/ops/diff/perceived.h"
#include "kernels/runtime/lane.h"

typedef struct {
    int left, top, right, bottom; /* inclusive */
    int64_t changed;
} sm_cluster;

enum { SM_MOST_CLUSTERS = 1000 };

typedef struct {
    sm_cluster all;
    int64_t antialiased, ignored;
    int count;
    sm_cluster largest[2 * SM_MOST_CLUSTERS]; /* the second half is room to choose in */
} sm_clusters;

/* Joins squares that touch, even at a corner, and empties their tallies. `stack` has room for all.
 * Gives up if the lane is late. */
void sm_find_clusters(sm_clusters *to, sm_tally *tallies, uint32_t *stack, int columns, int rows,
                      const sm_lane *lane);
