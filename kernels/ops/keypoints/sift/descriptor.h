/* A SIFT keypoint's directions and its descriptor: histograms of the gradients around it. Each
 * bin is summed row by row, so both back ends give the same bits. */
#pragma once

#include "kernels/ops/keypoints/sift/extrema.h"

SM_BEGIN_C

enum { SM_DIRECTIONS = 36, SM_SIFT_GRID = 4, SM_SIFT_BINS = 8, SM_SIFT_NORM = 512 };
enum {
    SM_SIFT_SQUARES = SM_SIFT_GRID * SM_SIFT_GRID,
    SM_SIFT_LENGTH = SM_SIFT_SQUARES * SM_SIFT_BINS
};

typedef struct {
    sm_scale_space space;
    sm_keypoint_list blobs, oriented;
    bool favours_large;
} sm_sift_orienting;

typedef struct {
    sm_scale_space space;
    const sm_keypoint *keypoints;
    int count;
    float *descriptors;
    float unit; /* what their whole numbers are multiplied by */
} sm_sift_describing;

/* A keypoint in the blur where it was found. */
typedef struct {
    const sm_sift_octave *octave;
    const float *middle;
    int x, y;
    float sigma;
} sm_site;

SM_SHARED sm_site sm_site_of(const sm_scale_space *space, const sm_keypoint *k) {
    const sm_sift_octave *o = &space->octaves[k->octave + 1];
    const float scale = 2 / (float)(1 << (k->octave + 1));
    const int x = (int)rintf(k->x * scale), y = (int)rintf(k->y * scale);
    const sm_site site = {o, sm_blur_at(o, k->layer, x, y), x, y, k->size * scale / 2};
    return site;
}

/* Offsets from a site, inclusive, cut down to those that have a gradient. */
typedef struct {
    int left, top, right, bottom;
} sm_site_reach;

SM_SHARED sm_site_reach sm_reach_of(const sm_site *s, int x, int y, int radius) {
    const sm_site_reach r = {SM_MAX(x - radius, 1 - s->x), SM_MAX(y - radius, 1 - s->y),
                             SM_MIN(x + radius, s->octave->width - 2 - s->x),
                             SM_MIN(y + radius, s->octave->height - 2 - s->y)};
    return r;
}

typedef struct {
    float length, degrees; /* anticlockwise on the screen */
} sm_slope;

SM_SHARED sm_slope sm_slope_at(const sm_site *s, int x, int y) {
    const ptrdiff_t pitch = s->octave->pitch;
    const float *at = s->middle + y * pitch + x, dx = at[1] - at[-1], dy = at[-pitch] - at[pitch];
    const sm_slope slope = {sqrtf(dx * dx + dy * dy), sm_rough_degrees(dy, dx)};
    return slope;
}

typedef struct {
    int bin;
    float weight;
} sm_vote;

SM_SHARED sm_site_reach sm_direction_reach(const sm_site *s) {
    return sm_reach_of(s, 0, 0, (int)rintf(4.5f * s->sigma));
}

SM_SHARED sm_vote sm_direction_vote(const sm_site *s, int x, int y) {
    const float spread = 1.5f * s->sigma, fall = -1 / (2 * spread * spread);
    const sm_slope g = sm_slope_at(s, x, y);
    const sm_vote vote = {(int)rintf(g.degrees * (SM_DIRECTIONS / 360.0f)) % SM_DIRECTIONS,
                          g.length * sm_exp((float)(x * x + y * y) * fall)};
    return vote;
}

SM_SHARED float sm_smooth_votes(const float *votes, int i) {
    enum { N = SM_DIRECTIONS };
    return (votes[(i + N - 2) % N] + votes[(i + 2) % N] +
            4 * (votes[(i + N - 1) % N] + votes[(i + 1) % N]) + 6 * votes[i]) /
           16;
}

/* A blob becomes a keypoint for each direction that is nearly as strong as its strongest. */
SM_SHARED void sm_try_direction(const sm_sift_orienting *o, sm_keypoint k, const float *votes,
                                int i) {
    enum { N = SM_DIRECTIONS };
    const float before = votes[(i + N - 1) % N], after = votes[(i + 1) % N];
    if (votes[i] <= before || votes[i] <= after)
        return;
    for (int other = 0; other < N; other++)
        if (votes[i] < 0.8f * votes[other])
            return;
    const float peak =
        (float)i + (before - after) / (2 * ((before - votes[i]) + (after - votes[i])));
    k.response *= o->favours_large ? k.size : 1;
    k.angle = 360 - peak * (360.0f / N);
    k.angle -= k.angle >= 360 ? 360 : 0;
    sm_append_keypoint(&o->oriented, k);
}

/* One square of the grid gathers its share of every gradient within a square's width of its middle,
 * so no two add to one sum. */
typedef struct {
    float degrees, cos, sin; /* of the grid; the last two are over a square's width */
    float u, v;              /* its middle, in those widths */
    sm_site_reach reach;
} sm_square;

SM_SHARED sm_square sm_square_of(const sm_site *site, const sm_keypoint *k, int index) {
    const float degrees = k->angle > 0 ? 360 - k->angle : 0, side = 3 * site->sigma;
    const sm_direction t = sm_direction_of(degrees);
    const int column = index % SM_SIFT_GRID, line = index / SM_SIFT_GRID;
    const float u = (float)column - 1.5f, v = (float)line - 1.5f;
    const sm_site_reach reach = sm_reach_of(site, (int)rintf((u * t.cos + v * t.sin) * side),
                                            (int)rintf((v * t.cos - u * t.sin) * side),
                                            (int)(side * (fabsf(t.cos) + fabsf(t.sin)) + 0.5f));
    const sm_square square = {degrees, t.cos / side, t.sin / side, u, v, reach};
    return square;
}

typedef struct {
    float weight, place; /* among the bins, which repeat */
} sm_bin_share;

SM_SHARED sm_bin_share sm_square_share(const sm_site *site, const sm_square *q, int x, int y) {
    const float u = (float)x * q->cos - (float)y * q->sin,
                v = (float)x * q->sin + (float)y * q->cos;
    const float across = 1 - fabsf(u - q->u), down = 1 - fabsf(v - q->v);
    const sm_slope g = sm_slope_at(site, x, y);
    const sm_bin_share share = {g.length * sm_exp((u * u + v * v) * -0.125f) * SM_MAX(across, 0) *
                                    SM_MAX(down, 0),
                                (g.degrees - q->degrees) * (SM_SIFT_BINS / 360.0f) + SM_SIFT_BINS};
    return share;
}

/* Between the two nearest bins. */
SM_SHARED void sm_split_share(sm_vote votes[2], sm_bin_share share) {
    const unsigned whole = (unsigned)(int)share.place;
    votes[1].bin = (int)((whole + 1) % SM_SIFT_BINS);
    votes[1].weight = share.weight * (share.place - (float)whole);
    votes[0].bin = (int)(whole % SM_SIFT_BINS);
    votes[0].weight = share.weight - votes[1].weight;
}

SM_SHARED float sm_clipped_norm(const float *values, float most) {
    float sum = 0;
    for (int i = 0; i < SM_SIFT_LENGTH; i++)
        sum += SM_MIN(values[i], most) * SM_MIN(values[i], most);
    return sqrtf(sum);
}

/* Clipping at `most` keeps a few strong edges from outweighing the rest. */
typedef struct {
    float most, scale;
} sm_gain;

SM_SHARED sm_gain sm_gain_for(const float *values) {
    const float most = 0.2f * sm_clipped_norm(values, FLT_MAX),
                norm = sm_clipped_norm(values, most);
    const sm_gain gain = {most, SM_SIFT_NORM / SM_MAX(norm, FLT_EPSILON)};
    return gain;
}

SM_SHARED float sm_scaled_value(const sm_sift_describing *d, sm_gain gain, float value) {
    return fminf(rintf(SM_MIN(value, gain.most) * gain.scale), UINT8_MAX) * d->unit;
}

SM_END_C
