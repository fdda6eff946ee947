/* PNG's row filters, and the measure by which an encoder picks one. */
#pragma once

#include "kernels/base/common.h"

enum {
    SM_FILTER_NONE,
    SM_FILTER_SUB,
    SM_FILTER_UP,
    SM_FILTER_AVERAGE,
    SM_FILTER_PAETH,
    SM_FILTERS
};

SM_SHARED uint8_t sm_byte_distance(uint8_t a, uint8_t b) {
    return (uint8_t)(SM_MAX(a, b) - SM_MIN(a, b));
}

/* Paeth's predictor, without leaving 8 bits. When the corner lies between its neighbours, its own
 * distance is the difference of theirs; otherwise it is their sum and cannot be the least. */
SM_SHARED uint8_t sm_paeth(uint8_t left, uint8_t up, uint8_t corner) {
    const uint8_t to_left = sm_byte_distance(up, corner), to_up = sm_byte_distance(left, corner);
    const uint8_t to_corner =
        (left < corner) == (up < corner) ? UINT8_MAX : sm_byte_distance(to_left, to_up);
    const uint8_t nearer = to_left <= to_up ? left : up;
    return SM_MIN(to_left, to_up) <= to_corner ? nearer : corner;
}

SM_SHARED uint8_t sm_filtered(int filter, uint8_t value, uint8_t left, uint8_t up, uint8_t corner) {
    return (uint8_t)(value - (filter == SM_FILTER_NONE      ? 0
                              : filter == SM_FILTER_SUB     ? left
                              : filter == SM_FILTER_UP      ? up
                              : filter == SM_FILTER_AVERAGE ? (left + up) >> 1
                                                            : sm_paeth(left, up, corner)));
}

/* A filtered byte costs its distance from 0, up to a cap that keeps a few sharp edges from
 * outweighing long runs of zeros. The cap is one less than a power of two. */
enum { SM_FILTER_CAP = 7 };

SM_SHARED uint8_t sm_filter_cost(uint8_t filtered) {
    return (uint8_t)SM_MIN(SM_MIN(filtered, (uint8_t)-filtered), (uint8_t)SM_FILTER_CAP);
}
