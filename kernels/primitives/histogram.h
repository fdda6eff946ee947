/* The histogram of a u8 or u16 picture. */
#pragma once

#include "kernels/primitives/grey.h"

SM_BEGIN_C

static inline size_t sm_histogram_size(sm_shape shape) {
    return sizeof(uint64_t) * (shape.dtype == SM_U8 ? UINT8_MAX + 1 : UINT16_MAX + 1);
}

/* In place of a channel: the picture is laid on white and made grey. */
enum { SM_GREY_LEVELS = -1 };

/* The level that a pixel counts at. In a channel, a wholly transparent one has none, which is -1.
 */
SM_SHARED int sm_counted_level(const uint8_t *row, sm_shape shape, int channel, int x) {
    if (channel == SM_GREY_LEVELS)
        return (int)sm_level_of(row, shape, x);
    if (shape.alpha && sm_sample(row, shape.dtype, (x + 1) * shape.channels - 1) == 0)
        return -1;
    const int at = x * shape.channels + channel;
    return shape.dtype == SM_U8 ? row[at] : ((const uint16_t *)row)[at];
}

/* Queues a count for each level of `channels` channels from `first` on, one channel after the
 * other, in the lane's staging memory. NULL if the lane has failed. */
uint64_t *sm_fetch_histograms(sm_lane *lane, const sm_image *picture, int first, int channels);

void sm_count_levels_cuda(sm_lane *lane, uint64_t *counts, const sm_image *picture, int first,
                          int channels);

SM_END_C
