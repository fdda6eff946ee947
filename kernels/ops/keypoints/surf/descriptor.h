/* SURF's orientation and descriptor, as pieces that threads share out. Every sum has a fixed order
 * and no library function is used, so both back ends give the same bits. */
#pragma once

#include <float.h>

#include "kernels/ops/keypoints/surf/hessian.h"

enum {
    SM_WAVELETS = 113, /* whole points in a circle of radius 6 */
    SM_SECTORS = 72,
    SM_PATCH = 21,
    SM_UPRIGHT_ANGLE = 270,
};

typedef struct {
    sm_integral picture;
    /* By pixel: it, the next, and the two below them, from the low byte up. */
    const uint32_t *quads;
    bool upright;
    int length;
    int8_t offsets[SM_WAVELETS][2];
    float weights[SM_WAVELETS];
    float taps[SM_PATCH - 1];
} sm_describing;

SM_SHARED uint32_t sm_quad_of(const sm_image *grey, int x, int y) {
    const uint8_t *upper = sm_row(grey, y),
                  *lower = sm_row(grey, SM_MIN(y + 1, grey->shape.height - 1));
    const int next = SM_MIN(x + 1, grey->shape.width - 1);
    return upper[x] | upper[next] << 8 | lower[x] << 16 | (uint32_t)lower[next] << 24;
}

SM_SHARED float sm_keypoint_scale(const sm_keypoint *k) {
    return k->size * 1.2f / 9;
}

/* From 0 up to 360, to a thousandth of a degree (Abramowitz and Stegun, 4.4.47). */
SM_SHARED float sm_degrees(float y, float x) {
    const float across = fabsf(x), down = fabsf(y),
                t = SM_MIN(across, down) / (SM_MAX(across, down) + FLT_MIN), u = t * t;
    float angle =
        57.29578f * t *
        (0.9998660f + u * (-0.3302995f + u * (0.1801410f + u * (-0.0851330f + u * 0.0208351f))));
    angle = down > across ? 90 - angle : angle;
    angle = x < 0 ? 180 - angle : angle;
    return y < 0 && 360 - angle < 360 ? 360 - angle : angle;
}

/* x grows to the right and y upward. */
typedef struct {
    float x, y;
} sm_gradient;

/* Zero for one that isn't wholly inside the picture. */
SM_SHARED sm_gradient sm_wavelet(const sm_describing *d, const sm_keypoint *k, int index) {
    const sm_integral *in = &d->picture;
    const float scale = sm_keypoint_scale(k);
    const int half = (int)rintf(2 * scale), side = 2 * half;
    const int x = (int)rintf(k->x + (float)d->offsets[index][0] * scale - (float)(side - 1) / 2);
    const int y = (int)rintf(k->y + (float)d->offsets[index][1] * scale - (float)(side - 1) / 2);
    sm_gradient g = {0, 0};
    if (x < 0 || y < 0 || x + side > in->width || y + side > in->height)
        return g;
    const uint32_t *at = sm_corner(in, x, y);
    const int64_t whole =
        (int64_t)sm_box_sum(in, at, 0, half, 0, side) + sm_box_sum(in, at, half, side, 0, side);
    g.x = (float)(whole - 2 * (int64_t)sm_box_sum(in, at, 0, half, 0, side)) * d->weights[index];
    g.y = (float)(2 * (int64_t)sm_box_sum(in, at, 0, side, 0, half) - whole) * d->weights[index];
    return g;
}

SM_SHARED float sm_whole_degrees(sm_gradient g) {
    return rintf(sm_degrees(g.y, g.x));
}

SM_SHARED bool sm_in_sector(int sector, float angle) {
    const float apart = fabsf(angle - (float)(5 * sector));
    return (apart < 30) | (apart > 330);
}

SM_SHARED float sm_strength(sm_gradient g) {
    return g.x * g.x + g.y * g.y;
}

/* The square that a descriptor is taken from. Its columns run along the orientation. */
typedef struct {
    int side;
    float x, y; /* of its first pixel */
    float cos, sin;
} sm_window;

/* `strongest` is the sum of the winning sector. */
SM_SHARED sm_window sm_orient(const sm_describing *d, sm_keypoint *k, sm_gradient strongest) {
    const float length = sqrtf(sm_strength(strongest));
    const int side = (int)(SM_PATCH * sm_keypoint_scale(k));
    const float half = (float)(side - 1) / 2, c = length > 0 ? strongest.x / length : 1,
                s = length > 0 ? -strongest.y / length : 0;
    const sm_window turned = {side, k->x - half * c + half * s, k->y - half * s - half * c, c, s};
    const sm_window upright = {side, rintf(k->x - half), rintf(k->y + half), 0, -1};
    k->angle = d->upright ? (float)SM_UPRIGHT_ANGLE : sm_degrees(-strongest.y, strongest.x);
    return d->upright ? upright : turned;
}

/* A pixel of the picture, and how far on toward the next ones. */
typedef struct {
    int x, y;
    float across, down;
} sm_spot;

/* At the picture's edge and beyond, it is the nearest pixel. */
SM_SHARED sm_spot sm_window_spot(const sm_describing *d, const sm_window *w, int column, int row) {
    const float x = w->x - (float)row * w->sin + (float)column * w->cos;
    const float y = w->y + (float)row * w->cos + (float)column * w->sin;
    const float right = (float)(d->picture.width - 1), bottom = (float)(d->picture.height - 1);
    const bool inside = (x >= 0) & (y >= 0) & (x < right) & (y < bottom);
    const float u = inside ? x : rintf(SM_CLAMP(x, 0.0f, right)),
                v = inside ? y : rintf(SM_CLAMP(y, 0.0f, bottom));
    const sm_spot spot = {(int)u, (int)v, u - (float)(int)u, v - (float)(int)v};
    return spot;
}

SM_SHARED uint32_t sm_blend_quad(uint32_t quad, float across, float down) {
    const int a = quad & 0xff, b = quad >> 8 & 0xff, c = quad >> 16 & 0xff, e = (int)(quad >> 24);
    const float upper = (float)a + across * (float)(b - a),
                lower = (float)c + across * (float)(e - c);
    return (uint32_t)(int)rintf(upper + down * (lower - upper));
}

/* How much of the window's pixel `at` lies in the patch's cell, along one axis, in 21sts. */
SM_SHARED uint32_t sm_cell_overlap(int side, int cell, int at) {
    return (uint32_t)(SM_MIN((at + 1) * SM_PATCH, (cell + 1) * side) -
                      SM_MAX(at * SM_PATCH, cell * side));
}

SM_SHARED uint8_t sm_cell_mean(uint64_t sum, int side) {
    const uint64_t area = (uint64_t)side * side;
    return (uint8_t)((sum + area / 2) / area);
}

/* One value of the descriptor, before its length is made 1. */
SM_SHARED float sm_descriptor_value(const sm_describing *d, const uint8_t *patch, int index) {
    const int each = d->length / 16, region = index / each, kind = index % each;
    const bool extended = each == 8, vertical = extended ? kind & 4 : kind & 1,
               absolute = extended ? kind & 1 : kind & 2;
    float sum = 0;
    for (int y = region / 4 * 5; y < region / 4 * 5 + 5; y++) {
        for (int x = region % 4 * 5; x < region % 4 * 5 + 5; x++) {
            const uint8_t *p = patch + y * SM_PATCH + x;
            const int dx = p[1] - p[0] + p[SM_PATCH + 1] - p[SM_PATCH],
                      dy = p[SM_PATCH] - p[0] + p[SM_PATCH + 1] - p[1];
            const float value = (float)(vertical ? dy : dx) * (d->taps[x] * d->taps[y]);
            if (!extended || ((vertical ? dx : dy) < 0) == ((kind & 2) != 0))
                sum += absolute ? fabsf(value) : value;
        }
    }
    return sum;
}

SM_SHARED float sm_descriptor_scale(const float *values, int length) {
    float sum = 0;
    for (int i = 0; i < length; i++)
        sum += values[i] * values[i];
    return 1 / (sqrtf(sum) + FLT_EPSILON);
}
