/* Each descriptor's nearest among another picture's, kept if it passes the ratio test.
 *
 * The nearest two are chosen by |b|^2 - 2ab, which each back end adds up in the order that suits
 * it. Their distances are then worked out alike on both. */
#pragma once

#include <math.h>

#include "kernels/ops/keypoints/detector.h"

SM_BEGIN_C

typedef struct {
    int index; /* -1 if it has no match */
    float distance;
    bool distinctive; /* it would pass the usual ratio too */
} sm_neighbour;

SM_SHARED float sm_descriptor_distance(const float *a, const float *b, int length) {
    float sum = 0;
    for (int i = 0; i < length; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sqrtf(sum);
}

SM_SHARED sm_neighbour sm_judge(int best, float distance, float second_distance, float ratio) {
    const sm_neighbour n = {distance < ratio * second_distance ? best : -1, distance,
                            distance < 0.8f * second_distance};
    return n;
}

/* Fills one for each of `from`, in the lane's memory. `to` has at least two. */
void sm_find_neighbours(sm_lane *lane, sm_neighbour *neighbours, const sm_features *from,
                        const sm_features *to, float ratio);
void sm_find_neighbours_cuda(sm_lane *lane, sm_neighbour *neighbours, const sm_features *from,
                             const sm_features *to, float ratio);

enum { SM_MOST_SLICES = 32 };

static inline size_t sm_neighbours_scratch(sm_feature_limits from, sm_feature_limits to) {
    return (size_t)from.count * SM_MOST_SLICES * 2 * sizeof(uint64_t) +
           (to.count + (size_t)32) * (to.length + 1) * sizeof(float);
}

SM_END_C
