// The mosaic's routines that have files of their own. routines.h says what they do.
#pragma once

#include "kernels/ops/mosaic/routines.h"

#include "kernels/runtime/cuda/launch.cuh"

// One instruction, where sqrtf rounds exactly and rsqrtf looks out for subnormal numbers.
__device__ inline float approximate_root(float square) {
#ifdef __CUDA_ARCH__
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(square));
    return square;
#else
    return sqrtf(square);
#endif
}

constexpr uint32_t ROOT_BIAS = 0x4b000000; // 2^23 as a float, whose low bits then hold an integer

// ROOT_BIAS plus the distance between two colours, rounded down. Adding a half puts the square
// further from any whole number's than the approximate root can err.
__device__ inline uint32_t biased_distance(uint32_t a, uint32_t b) {
    const uint32_t apart = __vabsdiffu4(a, b);
    const float square = __uint_as_float(__dp4a(apart, apart, ROOT_BIAS)) - 8388607.5f;
    return __float_as_uint(__fadd_rz(approximate_root(square), 8388608.0f));
}

// Lowers `choices` to the best. What it takes from the lane is the caller's to release.
void find_nearest_by_bounds(sm_lane *lane, sm_choice *choices, const sm_matching *m);

void find_nearest(sm_lane *lane, sm_choice *choices, const sm_matching *m);
void tabulate_costs(sm_lane *lane, uint32_t *matrix, const int *cells, int count,
                    const sm_matching *m);
void make_shortlists(sm_lane *lane, sm_choice *lists, const sm_wish *wishes, int count,
                     const sm_prospects *prospects);
void find_ceilings(sm_lane *lane, uint64_t *ceilings, const uint32_t *matrix, int rows,
                   int tile_count, int uses);
void reopen_auction(sm_lane *lane, const sm_auction *auction, bool everyone);
void run_auction(sm_lane *lane, const sm_auction *auction);
