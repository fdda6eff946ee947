/* What a picture is found by: the hash and the largest SIFT keypoints of a small copy. Collections
 * store signatures, so a change to how they are made needs a migration. */
#pragma once

#include "kernels/ops/keypoints/search/pdq.h"

SM_BEGIN_C

enum { SM_SIGNED_SIDE = 512, SM_STORED_POINTS = 400, SM_SOUGHT_POINTS = 768 };

/* A bit for each value of a descriptor: whether it is above the usual. */
typedef struct {
    uint64_t low, high;
} sm_point_code;

/* As it is stored, in little-endian order and without padding. */
typedef struct {
    sm_point_code code;
    uint16_t x, y, size; /* in 64ths of the small copy's pixels */
    uint16_t angle;      /* in 65,536ths of a turn */
} sm_signed_point;

enum { SM_POINT_PARTS = 64 };

typedef struct {
    int width, height; /* of the picture itself, upright */
    sm_pdq hash;
    int count;
    const uint8_t *points; /* of sm_signed_point, which need not be aligned */
} sm_signature;

/* The small copy's. */
sm_shape sm_signed_shape(int width, int height);

/* Adds to the call's estimates. */
void sm_plan_signing(sm_call *call, sm_shape picture, sm_shape original);

/* `picture` is u8 or u16. It may have been shrunk from `original`, but not below the small copy.
 * Waits for the lane. */
sm_signature sm_sign(sm_lane *lane, const sm_image *picture, sm_shape original,
                     sm_signed_point *points, int most);

sm_signed_point sm_point_at(const sm_signature *signature, int index);

/* The measurements of sm_op_sign, which signs a picture that is to be stored. No request names it.
 */
typedef struct {
    sm_signature signature;
    sm_signed_point points[SM_STORED_POINTS];
} sm_signed_picture;

extern const sm_op sm_op_sign;

SM_END_C
