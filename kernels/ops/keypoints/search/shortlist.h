/* The members of a collection that are worth a closer look. The device caches their points. */
#pragma once

#include "kernels/ops/keypoints/search/collection.h"
#include "kernels/ops/keypoints/search/votes.h"

/* Adds to the call's estimates, for its set. */
void sm_plan_shortlist(sm_call *call);

typedef struct {
    int64_t serial;
    uint32_t score;
} sm_candidate;

/* Gives up to `most`, the likeliest first, and returns how many. Waits for the lane. */
int sm_shortlist(sm_lane *lane, sm_members *members, const sm_signature *query, sm_candidate *best,
                 int most);

/* Whether two hashes say that their pictures are one. */
bool sm_are_copies(const sm_pdq *a, const sm_pdq *b);
