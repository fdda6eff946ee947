/* The made-up collection for warming up and for tests: signatures of noise. */
#include "kernels/ops/keypoints/search/collection.h"

#include <stdlib.h>

typedef struct {
    sm_members members;
    sm_signed_point points[SM_STORED_POINTS];
    sm_segment segments[];
} noise;

static uint64_t next(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}

static bool read_noise(sm_members *members, int64_t serial, sm_member *member, sm_error *error) {
    (void)error;
    noise *n = (noise *)members;
    uint64_t state = (uint64_t)serial;
    const int count = (int)(next(&state) % (SM_STORED_POINTS + 1));
    for (sm_signed_point *p = n->points; p < n->points + count; p++) {
        const uint64_t low = next(&state), high = next(&state), place = next(&state);
        *p = (sm_signed_point){
            {low, high}, place % 6400, (place >> 16) % 6400, 200, (uint16_t)(place >> 32)};
    }
    *member =
        (sm_member){serial, "noise", {100, 100, .count = count, .points = (uint8_t *)n->points}};
    return true;
}

static bool each_noise(sm_members *members, const sm_segment *segment, sm_member_visitor *visit,
                       void *context, sm_error *error) {
    sm_member member;
    for (int i = 0; i < segment->count && error->code == SM_OK; i++)
        if (read_noise(members, 1 + segment->number * SM_SEGMENT_SIZE + i, &member, error))
            visit(context, &member);
    return error->code == SM_OK;
}

static void close_noise(sm_stored_set *set) {
    free(set);
}

static sm_stored_set *make_noise(int count) {
    const int segments = SM_CEIL_DIV(count, SM_SEGMENT_SIZE);
    noise *n = malloc(sizeof *n + segments * sizeof *n->segments);
    if (!n)
        return NULL;
    n->members =
        (sm_members){{count, .close = close_noise}, n->segments, segments, each_noise, read_noise};
    for (int i = 0; i < segments; i++)
        n->segments[i] =
            (sm_segment){i, .count = SM_MIN(count - i * SM_SEGMENT_SIZE, SM_SEGMENT_SIZE)};
    return (sm_stored_set *)n;
}

const sm_set_kind sm_collection_kind = {.param = "collection", .make_sample = make_noise};
