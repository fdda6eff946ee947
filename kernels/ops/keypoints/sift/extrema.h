/* SIFT's scale space, and the blobs in it: extrema of the differences between its blurs. */
#pragma once

#include "kernels/ops/keypoints/detector.h"
#include "kernels/ops/keypoints/sift/maths.h"
#include "kernels/primitives/atomics.h"
#include "kernels/primitives/mask.h"

SM_BEGIN_C

enum { SM_SIFT_BORDER = 5, SM_SIFT_OCTAVES = 20 };

/* Its blurs are f32, from 0 to 255, and lie one after the other. */
typedef struct {
    float *blurs;
    uint32_t *claims; /* a bit for each place, since two searches may end at one */
    int width, height, pitch;
} sm_sift_octave;

typedef struct {
    sm_sift_octave octaves[SM_SIFT_OCTAVES]; /* the first is the doubled picture */
    int count;
} sm_scale_space;

SM_SHARED float *sm_blur_at(const sm_sift_octave *o, int layer, int x, int y) {
    return o->blurs + ((size_t)layer * o->height + y) * o->pitch + x;
}

/* A list that many threads add to. `count` goes on past `room`. */
typedef struct {
    sm_keypoint *keypoints;
    int *count, room;
} sm_keypoint_list;

SM_SHARED void sm_append_keypoint(const sm_keypoint_list *list, sm_keypoint k) {
    const int index = SM_ADD_TO(list->count, 1);
    if (index >= 0 && index < list->room)
        list->keypoints[index] = k;
}

/* 0 for one that has overflowed. */
SM_SHARED int sm_list_length(const sm_keypoint_list *list) {
    return *list->count >= 0 && *list->count <= list->room ? *list->count : 0;
}

typedef struct {
    sm_scale_space space;
    int layers;
    float floor, contrast, edge, sigma;
    sm_image mask;
    sm_keypoint_list blobs;
} sm_sift_search;

SM_SHARED float sm_dog(const sm_sift_octave *o, int layer, int x, int y) {
    return *sm_blur_at(o, layer + 1, x, y) - *sm_blur_at(o, layer, x, y);
}

/* The quadratic through a place's neighbours, along x, y and the layers, for a picture of 0 to 1.
 */
typedef struct {
    float value, slope[3], bend[3][3];
} sm_quadratic;

SM_SHARED sm_quadratic sm_quadratic_at(const sm_sift_octave *o, const int at[3]) {
    const int steps[] = {1, 3, 9}, middle = 13;
    float cube[27];
    sm_quadratic q;
    for (int i = 0; i < 27; i++)
        cube[i] = sm_dog(o, at[2] + i / 9 - 1, at[0] + i % 3 - 1, at[1] + i / 3 % 3 - 1);
    const float *c = cube + middle, unit = 1 / 255.0f;
    q.value = *c * unit;
    for (int i = 0; i < 3; i++) {
        const int a = steps[i], j = (i + 1) % 3, b = steps[j];
        q.slope[i] = (c[a] - c[-a]) * (unit / 2);
        q.bend[i][i] = (c[a] + c[-a] - 2 * *c) * unit;
        q.bend[i][j] = q.bend[j][i] = (c[a + b] - c[a - b] - c[b - a] + c[-a - b]) * (unit / 4);
    }
    return q;
}

/* By Cramer's rule. Where there is no peak, the offset is 0. */
SM_SHARED void sm_offset_to_peak(float offset[3], const sm_quadratic *q) {
    float determinant = 0;
    for (int i = 0; i < 3; i++) {
        const float *a = q->bend[(i + 1) % 3], *b = q->bend[(i + 2) % 3];
        const float minors[] = {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2],
                                a[0] * b[1] - a[1] * b[0]};
        offset[i] = -(minors[0] * q->slope[0] + minors[1] * q->slope[1] + minors[2] * q->slope[2]);
        determinant += minors[0] * q->bend[i][0];
    }
    for (int i = 0; i < 3; i++)
        offset[i] = determinant != 0 ? offset[i] / determinant : 0;
}

/* Moves `at` to the place nearest the peak, if there is one within a few steps. */
SM_SHARED bool sm_settle(const sm_sift_octave *o, int layers, int at[3], float offset[3],
                         sm_quadratic *q) {
    const int low[] = {SM_SIFT_BORDER, SM_SIFT_BORDER, 1},
              high[] = {o->width - SM_SIFT_BORDER - 1, o->height - SM_SIFT_BORDER - 1, layers};
    for (int step = 0; step < 5; step++) {
        *q = sm_quadratic_at(o, at);
        sm_offset_to_peak(offset, q);
        if (fabsf(offset[0]) < 0.5f && fabsf(offset[1]) < 0.5f && fabsf(offset[2]) < 0.5f)
            return true;
        for (int i = 0; i < 3; i++) {
            const float next = (float)at[i] + rintf(offset[i]);
            if (!(next >= (float)low[i] && next <= (float)high[i]))
                return false;
            at[i] = (int)next;
        }
    }
    return false;
}

SM_SHARED bool sm_claim(const sm_sift_octave *o, const int at[3]) {
    const size_t place = ((size_t)(at[2] - 1) * o->height + at[1]) * o->width + at[0];
    const uint32_t bit = 1U << place % 32;
    return !(SM_SET_BITS(o->claims + place / 32, bit) & bit);
}

/* From an extremum in octave `index`: a difference beyond the floor that no neighbour outdoes. */
SM_SHARED void sm_try_blob(const sm_sift_search *s, int index, int layer, int x, int y) {
    const sm_sift_octave *o = &s->space.octaves[index];
    int at[] = {x, y, layer};
    float offset[3];
    sm_quadratic q;
    if (!sm_settle(o, s->layers, at, offset, &q))
        return;
    const float contrast =
        q.value + (q.slope[0] * offset[0] + q.slope[1] * offset[1] + q.slope[2] * offset[2]) / 2;
    const float trace = q.bend[0][0] + q.bend[1][1],
                determinant = q.bend[0][0] * q.bend[1][1] - q.bend[0][1] * q.bend[0][1];
    if (fabsf(contrast) * (float)s->layers < s->contrast || determinant <= 0 ||
        trace * trace * s->edge >= (s->edge + 1) * (s->edge + 1) * determinant)
        return;
    const float scale = (float)(1 << index) / 2,
                octaves = ((float)at[2] + offset[2]) / (float)s->layers;
    const sm_keypoint k = {((float)at[0] + offset[0]) * scale,
                           ((float)at[1] + offset[1]) * scale,
                           2 * s->sigma * sm_exp(octaves * (float)M_LN2) * scale,
                           0,
                           fabsf(contrast),
                           (int8_t)(index - 1),
                           (int8_t)at[2],
                           (int16_t)(contrast > 0 ? 1 : -1)};
    if (!sm_is_masked(&s->mask, (int)(k.x + 0.5f), (int)(k.y + 0.5f)) && sm_claim(o, at))
        sm_append_keypoint(&s->blobs, k);
}

SM_END_C
