#include "kernels/ops/keypoints/search/signature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/ops/keypoints/features.h"
#include "kernels/ops/keypoints/sift/descriptor.h"
#include "kernels/primitives/grey.h"
#include "kernels/primitives/resample.h"

_Static_assert(sizeof(sm_signed_point) == 24 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "points are stored as they lie");

enum { DESCRIBED = 1600 }; /* keypoints, from which a signature's are chosen */
_Static_assert((int)SM_SOUGHT_POINTS <= DESCRIBED, "a query can fill its places");

sm_shape sm_signed_shape(int width, int height) {
    const int longest = SM_MAX(width, height), side = SM_MIN(longest, SM_SIGNED_SIDE);
    return (sm_shape){sm_in_proportion(width, longest, side),
                      sm_in_proportion(height, longest, side), 1, SM_U8, false};
}

/* A low contrast lets the hazy parts of a picture have points too. */
static sm_args detector_args(void) {
    char list[64];
    sm_args args;
    snprintf(list, sizeof list, "contrast_threshold=0.005&max_keypoints=%d", DESCRIBED);
    sm_args_init(&args, sm_op_sift.params);
    sm_args_set_all(&args, list, &(sm_error){0});
    return args;
}

void sm_plan_signing(sm_call *call, sm_shape picture, sm_shape original) {
    const sm_resampling r = {{.shape = sm_signed_shape(original.width, original.height)},
                             {.shape = sm_grey_shape(picture, SM_GREY_8)},
                             .filter = SM_LINEAR};
    const sm_args args = detector_args();
    const sm_feature_limits limits = sm_sift_detector.limits(&args, r.to.shape, false);
    sm_plan_resampling(call, &r);
    sm_plan_pdq(call, r.to.shape);
    call->scratch += sm_image_size(r.from.shape) + sm_image_size(r.to.shape) + limits.scratch;
    call->host_scratch +=
        limits.host_scratch + DESCRIBED * (sizeof(sm_keypoint) + SM_SIFT_LENGTH * sizeof(float));
    call->work += (double)sm_image_size(picture) + limits.work;
}

/* The usual is the mean over photographs of a value's root, in a descriptor that adds up to 1. It
 * depends on whether its square is an inner one, down and across, and on how far its direction
 * lies from the keypoint's. */
static sm_point_code code_of(const float *descriptor) {
    static const float usual[2][2][SM_SIFT_BINS / 2 + 1] = {
        {{0.070f, 0.053f, 0.047f, 0.049f, 0.063f}, {0.115f, 0.075f, 0.053f, 0.053f, 0.067f}},
        {{0.087f, 0.059f, 0.054f, 0.060f, 0.080f}, {0.154f, 0.092f, 0.059f, 0.067f, 0.084f}}};
    uint64_t words[2] = {0};
    float total = 0;
    for (int i = 0; i < SM_SIFT_LENGTH; i++)
        total += descriptor[i];
    for (int i = 0; i < SM_SIFT_LENGTH; i++) {
        const int bin = i % SM_SIFT_BINS, column = i / SM_SIFT_BINS % SM_SIFT_GRID,
                  row = i / SM_SIFT_BINS / SM_SIFT_GRID;
        const float root = usual[row % 3 != 0][column % 3 != 0][SM_MIN(bin, SM_SIFT_BINS - bin)];
        words[i / 64] |= (uint64_t)(descriptor[i] > root * root * total) << i % 64;
    }
    return (sm_point_code){words[0], words[1]};
}

static uint16_t in_parts(float pixels) {
    return (uint16_t)fminf(rintf(pixels * SM_POINT_PARTS), UINT16_MAX);
}

typedef struct {
    float merit;
    int index;
} choice;

static int by_merit(const void *first, const void *second) {
    const choice *a = first, *b = second;
    return a->merit != b->merit ? (a->merit < b->merit) - (a->merit > b->merit)
                                : a->index - b->index;
}

/* Size counts for far more than strength. Large keypoints lie all over a picture, where the strong
 * ones crowd into its busiest part and leave a crop of the rest with none. */
static void rank(choice *choices, const sm_keypoint *keypoints, int count) {
    for (int i = 0; i < count; i++) {
        const sm_keypoint k = keypoints[i];
        choices[i] = (choice){k.response * k.size * k.size * k.size, i};
    }
    qsort(choices, count, sizeof *choices, by_merit);
}

static int find_points(sm_lane *lane, const sm_image *small, sm_signed_point *points, int most) {
    const sm_args args = detector_args();
    const sm_features f = sm_sift_detector.detect(lane, &args, small, NULL, SM_TO_INDEX);
    const size_t size = sizeof(float) * f.count * SM_SIFT_LENGTH;
    sm_keypoint *keypoints = sm_lane_staging(lane, f.count * sizeof *keypoints);
    float *descriptors = sm_lane_staging(lane, size);
    sm_lane_copy(lane, keypoints, f.keypoints, f.count * sizeof *keypoints);
    sm_lane_copy(lane, descriptors, f.descriptors, size);
    if (!sm_lane_wait(lane))
        return 0;
    const float bias = (float)sm_sift_detector.bias;
    choice choices[DESCRIBED];
    rank(choices, keypoints, f.count);
    for (int i = 0; i < SM_MIN(f.count, most); i++) {
        const size_t chosen = choices[i].index;
        const sm_keypoint k = keypoints[chosen];
        points[i] = (sm_signed_point){code_of(descriptors + chosen * SM_SIFT_LENGTH),
                                      in_parts(k.x - bias), in_parts(k.y - bias), in_parts(k.size),
                                      (uint16_t)(int)(k.angle * (65536 / 360.0f))};
    }
    return SM_MIN(f.count, most);
}

sm_signature sm_sign(sm_lane *lane, const sm_image *picture, sm_shape original,
                     sm_signed_point *points, int most) {
    const uint64_t mark = sm_lane_mark(lane);
    sm_signature s = {original.width, original.height, .points = (const uint8_t *)points};
    sm_resampling r = {.filter = SM_LINEAR};
    if (sm_make_grey(lane, &r.from, picture, SM_GREY_8) &&
        sm_lane_image(lane, &r.to, sm_signed_shape(s.width, s.height))) {
        sm_resample(lane, &r);
        s.hash = sm_hash_picture(lane, &r.to);
        s.count = find_points(lane, &r.to, points, most);
    }
    sm_lane_release(lane, mark);
    return s;
}

sm_signed_point sm_point_at(const sm_signature *signature, int index) {
    sm_signed_point point;
    memcpy(&point, signature->points + index * sizeof point, sizeof point);
    return point;
}
