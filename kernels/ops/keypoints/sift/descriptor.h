/* A SIFT keypoint's directions and its descriptor: histograms of the gradients around it. */
#pragma once

#include "kernels/ops/keypoints/sift/extrema.h"

SM_BEGIN_C

enum { SM_DIRECTIONS = 36, SM_SIFT_GRID = 4, SM_SIFT_BINS = 8, SM_SIFT_NORM = 512 };
enum {
    SM_SIFT_SQUARES = SM_SIFT_GRID * SM_SIFT_GRID,
    SM_SIFT_LENGTH = SM_SIFT_SQUARES * SM_SIFT_BINS
};

/* The gradients that are worked out side by side: a CPU's vector, or one for a GPU's thread. A run
 * may reach past its row, into the blurs that follow; those values are dropped. */
#ifdef __cplusplus
enum { SM_GRADIENT_RUN = 1 };
#else
enum { SM_GRADIENT_RUN = 8 };
#endif

typedef struct {
    sm_sift_octave octaves[SM_SIFT_OCTAVES];
    const sm_keypoint *from;
    sm_keypoint_list oriented;
    float *descriptors;
    float unit; /* what their whole numbers are multiplied by */
    bool favours_large;
} sm_sift_describing;

/* A keypoint in the blur where it was found. */
typedef struct {
    const sm_sift_octave *octave;
    const float *middle;
    int x, y;
    float sigma;
} sm_site;

SM_SHARED sm_site sm_site_of(const sm_sift_describing *d, const sm_keypoint *k) {
    const sm_sift_octave *o = &d->octaves[k->octave + 1];
    const float scale = 2 / (float)(1 << (k->octave + 1));
    const int x = (int)rintf(k->x * scale), y = (int)rintf(k->y * scale);
    const sm_site site = {o, sm_blur_at(o, k->layer, x, y), x, y, k->size * scale / 2};
    return site;
}

/* Offsets from a site, inclusive, cut down to those that have a gradient. */
typedef struct {
    int left, top, right, bottom;
} sm_reach;

SM_SHARED sm_reach sm_reach_of(const sm_site *s, int x, int y, int radius) {
    const sm_reach r = {SM_MAX(x - radius, 1 - s->x), SM_MAX(y - radius, 1 - s->y),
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

SM_SHARED void sm_vote_directions(float *smooth, const sm_site *s) {
    enum { N = SM_DIRECTIONS };
    const float spread = 1.5f * s->sigma, fall = -1 / (2 * spread * spread);
    const sm_reach r = sm_reach_of(s, 0, 0, (int)rintf(4.5f * s->sigma));
    float votes[N] = {0};
    for (int y = r.top; y <= r.bottom; y++) {
        for (int x = r.left; x <= r.right; x++) {
            const sm_slope g = sm_slope_at(s, x, y);
            votes[(int)rintf(g.degrees * (N / 360.0f)) % N] +=
                g.length * sm_exp((float)(x * x + y * y) * fall);
        }
    }
    for (int i = 0; i < N; i++)
        smooth[i] = (votes[(i + N - 2) % N] + votes[(i + 2) % N] +
                     4 * (votes[(i + N - 1) % N] + votes[(i + 1) % N]) + 6 * votes[i]) /
                    16;
}

/* A blob becomes a keypoint for each direction that is nearly as strong as its strongest. */
SM_SHARED void sm_orient_blob(const sm_sift_describing *d, int index, int row) {
    enum { N = SM_DIRECTIONS };
    (void)row;
    sm_keypoint k = d->from[index];
    const sm_site site = sm_site_of(d, &k);
    float votes[N], most = 0;
    k.response *= d->favours_large ? k.size : 1;
    sm_vote_directions(votes, &site);
    for (int i = 0; i < N; i++)
        most = SM_MAX(most, votes[i]);
    for (int i = 0; i < N; i++) {
        const float before = votes[(i + N - 1) % N], after = votes[(i + 1) % N];
        if (votes[i] <= before || votes[i] <= after || votes[i] < 0.8f * most)
            continue;
        const float peak =
            (float)i + (before - after) / (2 * ((before - votes[i]) + (after - votes[i])));
        k.angle = 360 - peak * (360.0f / N);
        k.angle -= k.angle >= 360 ? 360 : 0;
        sm_append_keypoint(&d->oriented, k);
    }
}

/* One square of the grid gathers its share of every gradient within a square's width of its middle,
 * so no two cells add to one sum. */
SM_SHARED void sm_describe_square(const sm_sift_describing *d, int cell, int row) {
    (void)row;
    const sm_keypoint *k = d->from + cell / SM_SIFT_SQUARES;
    const sm_site site = sm_site_of(d, k);
    const float degrees = k->angle > 0 ? 360 - k->angle : 0, side = 3 * site.sigma;
    const sm_direction t = sm_direction_of(degrees);
    const int column = cell % SM_SIFT_GRID, line = cell / SM_SIFT_GRID % SM_SIFT_GRID;
    const float u0 = (float)column - 1.5f, v0 = (float)line - 1.5f, c = t.cos / side,
                s = t.sin / side;
    const sm_reach r = sm_reach_of(&site, (int)rintf((u0 * t.cos + v0 * t.sin) * side),
                                   (int)rintf((v0 * t.cos - u0 * t.sin) * side),
                                   (int)(side * (fabsf(t.cos) + fabsf(t.sin)) + 0.5f));
    float bins[SM_SIFT_BINS] = {0};
    for (int y = r.top; y <= r.bottom; y++) {
        for (int left = r.left; left <= r.right; left += SM_GRADIENT_RUN) {
            float weights[SM_GRADIENT_RUN], places[SM_GRADIENT_RUN];
            for (int i = 0; i < SM_GRADIENT_RUN; i++) {
                const float x = (float)(left + i), u = x * c - (float)y * s,
                            v = x * s + (float)y * c;
                const float across = 1 - fabsf(u - u0), down = 1 - fabsf(v - v0);
                const sm_slope g = sm_slope_at(&site, left + i, y);
                weights[i] = g.length * sm_exp((u * u + v * v) * -0.125f) * SM_MAX(across, 0) *
                             SM_MAX(down, 0);
                places[i] = (g.degrees - degrees) * (SM_SIFT_BINS / 360.0f) + SM_SIFT_BINS;
            }
            for (int i = 0; i < SM_MIN(SM_GRADIENT_RUN, r.right + 1 - left); i++) {
                const unsigned whole = (unsigned)(int)places[i];
                const float later = weights[i] * (places[i] - (float)whole);
                bins[whole % SM_SIFT_BINS] += weights[i] - later;
                bins[(whole + 1) % SM_SIFT_BINS] += later;
            }
        }
    }
    for (int i = 0; i < SM_SIFT_BINS; i++)
        d->descriptors[(size_t)cell * SM_SIFT_BINS + i] = bins[i];
}

SM_SHARED float sm_clipped_norm(const float *values, float most) {
    float sum = 0;
    for (int i = 0; i < SM_SIFT_LENGTH; i++)
        sum += SM_MIN(values[i], most) * SM_MIN(values[i], most);
    return sqrtf(sum);
}

/* Clipping keeps a few strong edges from outweighing the rest. */
SM_SHARED void sm_scale_descriptor(const sm_sift_describing *d, int index, int row) {
    (void)row;
    float *values = d->descriptors + (size_t)index * SM_SIFT_LENGTH;
    const float most = 0.2f * sm_clipped_norm(values, FLT_MAX),
                norm = sm_clipped_norm(values, most);
    const float scale = SM_SIFT_NORM / SM_MAX(norm, FLT_EPSILON);
    for (int i = 0; i < SM_SIFT_LENGTH; i++)
        values[i] = fminf(rintf(SM_MIN(values[i], most) * scale), UINT8_MAX) * d->unit;
}

SM_END_C
