// What the separable filter's two pairs of kernels share: each pass in pieces of one launch.
#pragma once

#include "kernels/primitives/separable.h"
#include "kernels/runtime/cuda/launch.cuh"

inline double row_work(const sm_separable &s, int taps) {
    return 8.0 * s.to.shape.width * s.to.shape.channels * taps;
}

// Calls body(part, work), where `part` has some of the rows of `from` and of the middle.
template <class Body> void in_pieces_across(sm_lane *lane, const sm_separable &s, Body body) {
    const double work = row_work(s, s.across.taps);
    in_pieces(lane, s.middle.shape.height, work, [&](int first, int count) {
        sm_separable part = s;
        part.from.data = sm_row(&s.from, first);
        part.middle.data = sm_row(&s.middle, first);
        part.from.shape.height = part.middle.shape.height = count;
        body(part, work * count);
    });
}

// Calls body(first, count, work) on runs of the output's rows.
template <class Body> void in_pieces_down(sm_lane *lane, const sm_separable &s, Body body) {
    const double work = row_work(s, s.down.taps);
    in_pieces(lane, s.to.shape.height, work,
              [&](int first, int count) { body(first, count, work * count); });
}

void filter_bytes(sm_lane *lane, sm_separable s);
