/* PDQ, Meta's perceptual hash: the signs of a picture's lowest 16 by 16 frequencies. */
#pragma once

#include "kernels/runtime/op.h"

SM_BEGIN_C

enum { SM_PDQ_BYTES = 32 };

typedef struct {
    uint8_t bits[SM_PDQ_BYTES]; /* in the order of their hexadecimal digits */
    int quality;                /* from 0 for a flat picture to 100 */
} sm_pdq;

/* Adds to the call's estimates. */
void sm_plan_pdq(sm_call *call, sm_shape picture);

/* Of u8 or u16. Waits for the lane. */
sm_pdq sm_hash_picture(sm_lane *lane, const sm_image *picture);

int sm_pdq_distance(const sm_pdq *a, const sm_pdq *b);

SM_END_C
