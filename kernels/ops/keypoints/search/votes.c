#include "kernels/ops/keypoints/search/votes.h"

#include <string.h>

#include "kernels/runtime/cpu/parallel.h"

void sm_index_signature(sm_indexed *to, const sm_signature *signature) {
    to->count = signature->count;
    if (to->count > 0)
        memcpy(to->points, signature->points, to->count * sizeof *to->points);
}

/* Each distance carries its index in its low bits, so the loop needs no branch. */
SM_VECTORISED static sm_nearest_point nearest_point(const sm_indexed *picture, sm_point_code code) {
    enum { SHIFT = 16 };
    uint32_t best = UINT32_MAX, second = UINT32_MAX;
    for (int i = 0; i < picture->count; i++) {
        const sm_point_code own = picture->points[i].code;
        const uint32_t distance =
            __builtin_popcountll(own.low ^ code.low) + __builtin_popcountll(own.high ^ code.high);
        const uint32_t found = distance << SHIFT | i, worse = SM_MAX(best, found);
        second = SM_MIN(second, worse);
        best = SM_MIN(best, found);
    }
    return (sm_nearest_point){(int)(best & UINT16_MAX), (int)(best >> SHIFT),
                              (int)(second >> SHIFT)};
}

sm_nearest_point sm_find_nearest_point(const sm_indexed *picture, sm_point_code code) {
    return nearest_point(picture, code);
}

static void score_picture(void *context, int index, int slot) {
    (void)slot;
    const sm_election *e = context;
    const sm_indexed *picture = &e->pictures[index];
    sm_ballot votes[SM_SOUGHT_POINTS];
    int count = 0;
    for (const sm_signed_point *p = e->query; p < e->query + e->query_count; p++) {
        const sm_nearest_point n = nearest_point(picture, p->code);
        if (sm_is_clear(n.best, n.second))
            votes[count++] = sm_ballot_of(p, &picture->points[n.index]);
    }
    uint32_t most = 0;
    for (int i = 0; i < count; i++) {
        const uint32_t agreeing = sm_count_agreeing(votes, count, votes[i]);
        most = SM_MAX(most, agreeing);
    }
    e->scores[index] = most;
}

static void on_cpu(sm_lane *lane, const sm_election *election) {
    sm_election own = *election;
    sm_lane_parallel(lane, own.count, score_picture, &own);
}

void sm_score_pictures(sm_lane *lane, const sm_election *election) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_score_pictures_cuda)};
    run[lane->backend->id](lane, election);
}
