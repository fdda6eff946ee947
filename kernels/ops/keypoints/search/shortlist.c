#include "kernels/ops/keypoints/search/shortlist.h"

#include <stdlib.h>

#include "kernels/runtime/cache.h"

enum { BATCH = 256 };      /* pictures that go to the device at once */
enum { MOST_HELD = 16 };   /* segments that are scored between two waits */
enum { FEWEST_VOTES = 5 }; /* below which no homography will be found */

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
    const sm_signature *query;
    sm_election election; /* with room for the scores of the segments that are held */
    uint32_t *scores;     /* and the same on the host */
    sm_indexed *batch;    /* once a segment has been loaded */
    sm_candidate *best;
    int count, most;
} listing;

typedef struct {
    listing *listing;
    const sm_segment *segment;
    sm_cached *entry;
    int count;
} loading;

static size_t most_held(int set_size) {
    return SM_MIN(set_size, MOST_HELD * SM_SEGMENT_SIZE);
}

void sm_plan_shortlist(sm_call *call) {
    const size_t held = most_held(call->set_size);
    call->scratch +=
        held * (sizeof(sm_indexed) + sizeof(uint32_t)) + SM_SOUGHT_POINTS * sizeof(sm_signed_point);
    call->host_scratch +=
        held * (sizeof(known) + sizeof(uint32_t)) + SM_MIN(held, BATCH) * sizeof(sm_indexed);
    call->work += (double)call->set_size * SM_SCORING_WORK;
}

bool sm_are_copies(const sm_pdq *a, const sm_pdq *b) {
    return SM_MIN(a->quality, b->quality) >= LEAST_QUALITY &&
           sm_pdq_distance(a, b) <= FARTHEST_COPY;
}

static void load_member(void *context, const sm_member *member) {
    loading *l = context;
    sm_lane *lane = l->listing->lane;
    sm_indexed *batch = l->listing->batch;
    const int place = l->count % BATCH;
    ((known *)l->entry->host)[l->count] = (known){member->serial, member->signature.hash};
    sm_index_signature(&batch[place], &member->signature);
    if (++l->count < l->segment->count && place + 1 < BATCH)
        return;
    sm_lane_copy(lane, (sm_indexed *)l->entry->data + (l->count - 1 - place), batch,
                 (place + 1) * sizeof *batch);
    if (sm_lane_wait(lane))
        sm_lane_go_on(lane);
}

static void load(sm_cached *entry, void *context) {
    loading *l = context;
    listing *s = l->listing;
    l->entry = entry;
    if (!s->batch)
        s->batch =
            sm_lane_staging(s->lane, SM_MIN(s->members->set.count, BATCH) * sizeof *s->batch);
    if (s->batch && ((entry->host = malloc(l->segment->count * sizeof(known))) ||
                     sm_fail_memory(&s->lane->error)))
        s->members->each(s->members, l->segment, load_member, l, &s->lane->error);
}

static sm_cached *take_segment(listing *s, const sm_segment *segment) {
    return sm_cache_take(s->lane, (sm_cache_key){segment->id, segment->version, 0},
                         segment->count * sizeof(sm_indexed), load,
                         &(loading){s, .segment = segment});
}

static bool precedes(sm_candidate a, sm_candidate b) {
    return a.score != b.score ? a.score > b.score : a.serial < b.serial;
}

/* A copy comes before any other. */
static void consider(listing *s, const known *picture, uint32_t score) {
    if (sm_are_copies(&s->query->hash, &picture->hash))
        score +=
            SM_SOUGHT_POINTS + FARTHEST_COPY - sm_pdq_distance(&s->query->hash, &picture->hash);
    const sm_candidate own = {picture->serial, score};
    if (score < FEWEST_VOTES || (s->count == s->most && !precedes(own, s->best[s->most - 1])))
        return;
    int at = s->count < s->most ? s->count++ : s->most - 1;
    for (; at > 0 && precedes(own, s->best[at - 1]); at--)
        s->best[at] = s->best[at - 1];
    s->best[at] = own;
}

static void go_through(listing *s, const sm_segment *segments, int count) {
    sm_cached *entries[MOST_HELD];
    sm_election e = s->election;
    int held = 0;
    for (; held < count && (entries[held] = take_segment(s, &segments[held])); held++) {
        e.pictures = entries[held]->data;
        e.count = segments[held].count;
        sm_score_pictures(s->lane, &e);
        e.scores += e.count;
    }
    sm_lane_copy(s->lane, s->scores, s->election.scores,
                 (e.scores - s->election.scores) * sizeof *e.scores);
    const bool ok = sm_lane_wait(s->lane);
    const uint32_t *score = s->scores;
    for (int i = 0; i < held; i++) {
        for (int k = 0; ok && k < segments[i].count; k++)
            consider(s, (const known *)entries[i]->host + k, *score++);
        sm_cache_give(s->lane, entries[i]);
    }
}

int sm_shortlist(sm_lane *lane, sm_members *members, const sm_signature *query, sm_candidate *best,
                 int most) {
    const size_t size = most_held(members->set.count) * sizeof(uint32_t);
    if (size == 0)
        return 0;
    listing s = {lane,         members,     query, .scores = sm_lane_staging(lane, size),
                 .best = best, .most = most};
    s.election = (sm_election){
        .query = sm_lane_upload(lane, query->points, query->count * sizeof(sm_signed_point)),
        .query_count = query->count,
        .scores = sm_lane_alloc(lane, size)};
    for (int first = 0; first < members->segment_count && sm_lane_go_on(lane); first += MOST_HELD)
        go_through(&s, members->segments + first,
                   SM_MIN(members->segment_count - first, MOST_HELD));
    return s.count;
}
