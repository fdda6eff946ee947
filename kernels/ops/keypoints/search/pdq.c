#include "kernels/ops/keypoints/search/pdq.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/primitives/pyramid.h"
#include "kernels/primitives/separable.h"

enum { SIDE = 64, WAVES = 16, BITS = WAVES * WAVES, SHORTEST = 5 };

static int box_of(int side) {
    return SM_CEIL_DIV(side, 2 * SIDE);
}

static sm_weight_layout layout_of(int side) {
    return (sm_weight_layout){.taps = SM_MIN(2 * box_of(side) - 1, side)};
}

typedef struct {
    int first, end;
} span;

static span box_at(int at, int side) {
    const int box = box_of(side), ahead = (box + 2) / 2;
    return (span){SM_MAX(at - (box - ahead), 0), SM_MIN(at + ahead, side)};
}

/* A box filter of a box filter, at one of the places that are sampled. Each inner box adds a step
 * up and a step down, and their running sum gives the weights. */
static int fill_weights(const void *context, int index, int taps, double *weights) {
    const int side = *(const int *)context;
    const span outer = box_at((int)((index + 0.5) * side / SIDE), side);
    const int start = SM_MIN(box_at(outer.first, side).first, side - taps);
    for (int at = outer.first; at < outer.end; at++) {
        const span inner = box_at(at, side);
        const double weight = 1.0 / (outer.end - outer.first) / (inner.end - inner.first);
        weights[inner.first - start] += weight;
        if (inner.end - start < taps)
            weights[inner.end - start] -= weight;
    }
    for (int k = 1; k < taps; k++)
        weights[k] += weights[k - 1];
    return start;
}

void sm_plan_pdq(sm_call *call, sm_shape picture) {
    const sm_shape grey = sm_grey_shape(picture, SM_GREY_FLOAT), small = sm_plane_shape(SIDE, SIDE);
    sm_plan_separable(call, small, grey, layout_of(grey.width), layout_of(grey.height));
    call->scratch += sm_image_size(grey) + sm_image_size(small);
    call->work += 2 * (double)sm_image_size(grey);
}

static int quality_of(float samples[SIDE][SIDE], float white) {
    int steps = 0;
    for (int i = 0; i < SIDE; i++)
        for (int j = 1; j < SIDE; j++)
            steps += abs((int)((samples[i][j] - samples[i][j - 1]) * 100 / white)) +
                     abs((int)((samples[j][i] - samples[j - 1][i]) * 100 / white));
    return SM_MIN(steps / 90, 100);
}

/* A DCT without its constant term, and without its scale, since only the order counts. */
static void transform(double *to, float samples[SIDE][SIDE]) {
    double waves[WAVES][SIDE], half[WAVES][SIDE] = {{0}};
    for (int i = 0; i < WAVES * SIDE; i++)
        waves[i / SIDE][i % SIDE] =
            cos(M_PI / (2 * SIDE) * (int)(i / SIDE + 1) * (2 * (i % SIDE) + 1));
    for (int i = 0; i < WAVES; i++)
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                half[i][x] += waves[i][y] * samples[y][x];
    for (int i = 0; i < BITS; i++)
        for (int x = 0; x < SIDE; x++)
            to[i] += half[i / WAVES][x] * waves[i % WAVES][x];
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool sample(sm_lane *lane, float samples[SIDE][SIDE], const sm_image *picture) {
    const uint64_t mark = sm_lane_mark(lane);
    const sm_shape s = picture->shape;
    sm_separable filter = {.alpha_unit = 1};
    if (sm_make_grey(lane, &filter.from, picture, SM_GREY_FLOAT) &&
        sm_lane_image(lane, &filter.to, sm_plane_shape(SIDE, SIDE)))
        sm_run_separable(lane, filter, (sm_weighting){layout_of(s.width), fill_weights, &s.width},
                         (sm_weighting){layout_of(s.height), fill_weights, &s.height});
    sm_lane_copy(lane, samples, filter.to.data, SIDE * sizeof *samples);
    sm_lane_release(lane, mark);
    return sm_lane_wait(lane);
}

sm_pdq sm_hash_picture(sm_lane *lane, const sm_image *picture) {
    float(*samples)[SIDE] = sm_lane_staging(lane, SIDE * sizeof *samples);
    double strengths[BITS] = {0}, ordered[BITS];
    sm_pdq hash = {{0}, 0};
    if (SM_MIN(picture->shape.width, picture->shape.height) < SHORTEST || !samples ||
        !sample(lane, samples, picture))
        return hash;
    transform(strengths, samples);
    for (int i = 0; i < BITS; i++)
        ordered[i] = strengths[i];
    qsort(ordered, BITS, sizeof *ordered, by_value);
    for (int i = 0; i < BITS; i++)
        hash.bits[SM_PDQ_BYTES - 1 - i / 8] |=
            (uint8_t)((strengths[i] > ordered[BITS / 2 - 1]) << i % 8);
    hash.quality = quality_of(samples, (float)sm_dtype_peak(picture->shape.dtype));
    return hash;
}

int sm_pdq_distance(const sm_pdq *a, const sm_pdq *b) {
    int distance = 0;
    uint64_t words[2][SM_PDQ_BYTES / sizeof(uint64_t)];
    memcpy(words[0], a->bits, SM_PDQ_BYTES);
    memcpy(words[1], b->bits, SM_PDQ_BYTES);
    for (int i = 0; i < SM_COUNT(words[0]); i++)
        distance += __builtin_popcountll(words[0][i] ^ words[1][i]);
    return distance;
}
