/* How likely a stored picture is to show a query. Each of the query's points that has one clear
 * match there votes for a view: a turn, a scale and a shift. Chance makes many matches, but hardly
 * five that agree on a view, so a picture's score is the most that do. */
#pragma once

#include <math.h>

#include "kernels/ops/keypoints/search/signature.h"

SM_BEGIN_C

enum { SM_FARTHEST_MATCH = 26 /* bits */ };
enum { SM_SCORING_WORK = 2 * SM_SOUGHT_POINTS * SM_STORED_POINTS }; /* for a picture */

/* A stored picture's points, as a device keeps them. */
typedef struct {
    sm_signed_point points[SM_STORED_POINTS];
    int count;
} sm_indexed;

/* All in the lane's memory. */
typedef struct {
    const sm_indexed *pictures;
    const sm_signed_point *query;
    int count, query_count;
    uint32_t *scores; /* for each picture */
} sm_election;

void sm_score_pictures(sm_lane *lane, const sm_election *election);
void sm_score_pictures_cuda(sm_lane *lane, const sm_election *election);

void sm_index_signature(sm_indexed *to, const sm_signature *signature);

/* A picture's nearest point to a code, and the distances of the nearest two. */
typedef struct {
    int index, best, second;
} sm_nearest_point;

sm_nearest_point sm_find_nearest_point(const sm_indexed *picture, sm_point_code code);

SM_SHARED bool sm_is_clear(int best, int second) {
    return best <= SM_FARTHEST_MATCH && 4 * best < 3 * second;
}

/* A match's two places, and as a complex number the turn and scale from one to the other. */
typedef struct {
    float from_x, from_y, to_x, to_y;
    float real, imaginary;
} sm_ballot;

/* The sine of an angle in 65,536ths of a turn, within 0.06, and alike on both back ends. */
SM_SHARED float sm_rough_sine(int angle) {
    const float half_turns = (float)((angle + 32768) & 65535) / 32768 - 1;
    return 4 * half_turns * (1 - fabsf(half_turns));
}

SM_SHARED sm_ballot sm_ballot_of(const sm_signed_point *from, const sm_signed_point *to) {
    const float scale = (float)to->size / (float)SM_MAX(from->size, 1);
    const int turn = to->angle - from->angle;
    const sm_ballot vote = {(float)from->x,
                            (float)from->y,
                            (float)to->x,
                            (float)to->y,
                            scale * sm_rough_sine(turn + 16384),
                            scale * sm_rough_sine(turn)};
    return vote;
}

/* Whether two vectors differ by less than a share of the second's length. */
SM_SHARED bool sm_is_about(float x, float y, float wanted_x, float wanted_y, float share) {
    const float dx = x - wanted_x, dy = y - wanted_y;
    return dx * dx + dy * dy < share * share * (wanted_x * wanted_x + wanted_y * wanted_y);
}

/* A vote, and those at other places that fit its view. The slack allows for perspective. */
SM_SHARED uint32_t sm_count_agreeing(const sm_ballot *votes, int count, sm_ballot own) {
    uint32_t agreeing = 1;
    for (const sm_ballot *v = votes; v < votes + count; v++) {
        const float x = v->from_x - own.from_x, y = v->from_y - own.from_y;
        agreeing +=
            sm_is_about(v->real, v->imaginary, own.real, own.imaginary, 0.45f) &&
            sm_is_about(v->to_x - own.to_x, v->to_y - own.to_y, own.real * x - own.imaginary * y,
                        own.imaginary * x + own.real * y, 0.3f);
    }
    return agreeing;
}

SM_END_C
