/* The members of a collection that are worth a closer look. The device caches their codes. */
#pragma once

#include "kernels/ops/keypoints/search/collection.h"
#include "kernels/ops/keypoints/search/votes.h"

/* Adds to the call's estimates, for its set. */
void sm_plan_shortlist(sm_call *call);

/* Gives up to `most` serials, the likeliest first, and returns how many. Waits for the lane. */
int sm_shortlist(sm_lane *lane, sm_members *members, const sm_signature *query, int64_t *serials,
                 int most);

void sm_index_signature(sm_indexed *to, const sm_signature *signature);

/* Whether two hashes say that their pictures are one. */
bool sm_are_copies(const sm_pdq *a, const sm_pdq *b);
