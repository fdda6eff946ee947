/* The histogram of a u8 or u16 picture that is laid on white and made grey. */
#pragma once

#include "kernels/primitives/grey.h"

SM_BEGIN_C

static inline size_t sm_histogram_size(sm_shape shape) {
    return sizeof(uint64_t) * (shape.dtype == SM_U8 ? UINT8_MAX + 1 : UINT16_MAX + 1);
}

/* Queues a new block on the lane, with a count for each level. NULL if the lane has failed. */
uint64_t *sm_make_histogram(sm_lane *lane, const sm_image *picture);

void sm_count_levels_cuda(sm_lane *lane, uint64_t *counts, const sm_image *picture);

SM_END_C
