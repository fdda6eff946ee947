/* Each of a query's points votes for every picture in which it has one clear match, and says how
 * far that is turned. Chance matches disagree about the turn. */
#pragma once

#include "kernels/ops/keypoints/search/signature.h"
#include "kernels/primitives/atomics.h"

SM_BEGIN_C

enum { SM_TURNS = 16, SM_FARTHEST_MATCH = 26 /* bits */ };

/* A stored picture, on the device. */
typedef struct {
    sm_point_code codes[SM_STORED_POINTS];
    uint8_t angles[SM_STORED_POINTS];
    int count;
} sm_indexed;

typedef struct {
    const sm_indexed *pictures;
    const sm_signed_point *query;
    uint32_t *votes;  /* for each picture, by turn */
    uint32_t *scores; /* for each picture */
} sm_election;

#ifdef __CUDA_ARCH__
#define SM_COUNT_BITS(word) __popcll(word)
#else
#define SM_COUNT_BITS(word) __builtin_popcountll(word)
#endif

/* The index of the nearest, if that is near, and clearly nearer than the next; or -1. Each distance
 * carries its index in its low bits, so the loop needs no branch. */
SM_SHARED int sm_clear_match(const sm_indexed *picture, sm_point_code code) {
    enum { SHIFT = 16 };
    uint32_t best = UINT32_MAX, second = UINT32_MAX;
    for (int i = 0; i < picture->count; i++) {
        const sm_point_code own = picture->codes[i];
        const uint32_t found = (uint32_t)(SM_COUNT_BITS(own.low ^ code.low) +
                                          SM_COUNT_BITS(own.high ^ code.high))
                                   << SHIFT |
                               i,
                       worse = SM_MAX(best, found);
        second = SM_MIN(second, worse);
        best = SM_MIN(best, found);
    }
    return best >> SHIFT <= SM_FARTHEST_MATCH && 4 * (best >> SHIFT) < 3 * (second >> SHIFT)
               ? (int)(best & UINT16_MAX)
               : -1;
}

SM_SHARED void sm_cast_vote(const sm_election *e, int point, int picture) {
    const sm_indexed *own = e->pictures + picture;
    const int match = sm_clear_match(own, e->query[point].code);
    if (match >= 0)
        SM_ADD_TO(&e->votes[(size_t)picture * SM_TURNS +
                            (uint8_t)(own->angles[match] - (e->query[point].angle >> 8)) *
                                SM_TURNS / 256],
                  1U);
}

/* The most votes for two neighbouring turns. */
SM_SHARED void sm_count_votes(const sm_election *e, int picture, int row) {
    (void)row;
    const uint32_t *votes = e->votes + (size_t)picture * SM_TURNS;
    uint32_t most = 0;
    for (int i = 0; i < SM_TURNS; i++)
        most = SM_MAX(most, votes[i] + votes[(i + 1) % SM_TURNS]);
    e->scores[picture] = most;
}

SM_END_C
