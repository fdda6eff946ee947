#include "kernels/ops/keypoints/search/shortlist.h"

#include <stdlib.h>

#include "kernels/primitives/pass.h"
#include "kernels/runtime/cache.h"

enum { BATCH = 256 };      /* pictures that go to the device at once */
enum { FEWEST_VOTES = 6 }; /* below which no homography will be found */
enum { VOTE_WORK = SM_STORED_POINTS };

/* The thresholds that PDQ's makers give. */
enum { FARTHEST_COPY = 31, LEAST_QUALITY = 50 };

/* What the host keeps of each cached picture. */
typedef struct {
    int64_t serial;
    sm_pdq hash;
} known;

typedef struct {
    sm_lane *lane;
    sm_members *members;
    sm_cached *entry;
    sm_indexed *batch;
    int count;
} loading;

SM_PASS(cast_votes, sm_cast_vote, sm_election)
SM_PASS(count_votes, sm_count_votes, sm_election)

void sm_plan_shortlist(sm_call *call) {
    const size_t count = call->set_size;
    call->scratch += count * (sizeof(sm_indexed) + (SM_TURNS + 1) * sizeof(uint32_t)) +
                     SM_SOUGHT_POINTS * sizeof(sm_signed_point);
    call->host_scratch +=
        count * (sizeof(known) + sizeof(uint32_t)) + SM_MIN(count, BATCH) * sizeof(sm_indexed);
    call->work += (double)count * SM_SOUGHT_POINTS * VOTE_WORK;
}

bool sm_are_copies(const sm_pdq *a, const sm_pdq *b) {
    return SM_MIN(a->quality, b->quality) >= LEAST_QUALITY &&
           sm_pdq_distance(a, b) <= FARTHEST_COPY;
}

void sm_index_signature(sm_indexed *to, const sm_signature *signature) {
    to->count = signature->count;
    for (int i = 0; i < to->count; i++) {
        const sm_signed_point point = sm_point_at(signature, i);
        to->codes[i] = point.code;
        to->angles[i] = (uint8_t)(point.angle >> 8);
    }
}

static void load_member(void *context, const sm_member *member) {
    loading *l = context;
    const int place = l->count % BATCH;
    ((known *)l->entry->host)[l->count] = (known){member->serial, member->signature.hash};
    sm_index_signature(&l->batch[place], &member->signature);
    if (++l->count < l->members->set.count && place + 1 < BATCH)
        return;
    sm_lane_copy(l->lane, (sm_indexed *)l->entry->data + (l->count - 1 - place), l->batch,
                 (place + 1) * sizeof *l->batch);
    if (sm_lane_wait(l->lane))
        sm_lane_go_on(l->lane);
}

static void load(sm_cached *entry, void *context) {
    loading *l = context;
    const int count = l->members->set.count;
    l->entry = entry;
    l->batch = sm_lane_staging(l->lane, SM_MIN(count, BATCH) * sizeof *l->batch);
    if (l->batch &&
        ((entry->host = malloc(count * sizeof(known))) || sm_fail_memory(&l->lane->error)))
        l->members->each(l->members, load_member, l, &l->lane->error);
}

static uint32_t *vote(sm_lane *lane, const sm_indexed *pictures, int count,
                      const sm_signature *query) {
    const size_t size = count * sizeof(uint32_t);
    sm_election e = {pictures, sm_lane_upload(lane, query->points, query->count * sizeof *e.query),
                     NULL, NULL};
    e.votes = sm_lane_alloc(lane, SM_TURNS * size);
    e.scores = sm_lane_alloc(lane, size);
    uint32_t *scores = sm_lane_staging(lane, size);
    sm_lane_fill(lane, e.votes, 0, SM_TURNS * size);
    cast_votes(lane, &e, (sm_cells){query->count, count, VOTE_WORK});
    count_votes(lane, &e, (sm_cells){count, 1, 4 * SM_TURNS});
    sm_lane_copy(lane, scores, e.scores, size);
    return sm_lane_wait(lane) ? scores : NULL;
}

/* A copy comes before any other. Of equals, the earlier key stays ahead. */
static int choose(uint32_t *scores, const known *all, int count, const sm_pdq *hash,
                  int64_t *serials, int most) {
    int chosen = 0;
    for (int i = 0; i < count; i++) {
        scores[i] += sm_are_copies(hash, &all[i].hash)
                         ? SM_SOUGHT_POINTS + FARTHEST_COPY - sm_pdq_distance(hash, &all[i].hash)
                         : 0;
        if (scores[i] < FEWEST_VOTES || (chosen == most && scores[i] <= scores[serials[most - 1]]))
            continue;
        int at = chosen < most ? chosen++ : most - 1;
        for (; at > 0 && scores[serials[at - 1]] < scores[i]; at--)
            serials[at] = serials[at - 1];
        serials[at] = i;
    }
    for (int i = 0; i < chosen; i++)
        serials[i] = all[serials[i]].serial;
    return chosen;
}

int sm_shortlist(sm_lane *lane, sm_members *members, const sm_signature *query, int64_t *serials,
                 int most) {
    const sm_stored_set *set = &members->set;
    if (set->count == 0)
        return 0;
    sm_cached *entry =
        sm_cache_take(lane, (sm_cache_key){set->id, set->version, 0},
                      set->count * sizeof(sm_indexed), load, &(loading){lane, .members = members});
    uint32_t *scores = entry ? vote(lane, entry->data, set->count, query) : NULL;
    const int chosen =
        scores ? choose(scores, entry->host, set->count, &query->hash, serials, most) : 0;
    sm_cache_give(lane, entry);
    return chosen;
}
