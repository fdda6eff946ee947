// Reductions over a warp or a block, of any type. All threads of the warp or the block must call,
// and a block must be whole warps. The order is fixed, so sums of floats are repeatable.
#pragma once

#include <cstring>

#include "kernels/runtime/cuda/launch.cuh"

// The value of the thread whose place in the warp differs by the bits of `flip`.
template <class T> __device__ T shuffle_xor(T value, int flip) {
    static_assert(sizeof(T) % 4 == 0, "values travel as words");
    uint32_t words[sizeof(T) / 4];
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (uint32_t &word : words)
        word = __shfl_xor_sync(ALL_LANES, word, flip);
    memcpy(static_cast<void *>(&value), words, sizeof value);
    return value;
}

// Gives every thread the merger of its team's values. Teams are `team` neighbours: a power of two.
template <class T, class Merge> __device__ T warp_reduce(T value, Merge merge, int team = WARP) {
#pragma unroll
    for (int step = team / 2; step > 0; step /= 2)
        value = merge(value, shuffle_xor(value, step));
    return value;
}

template <class T> __device__ T warp_sum(T value, int team = WARP) {
    return warp_reduce(
        value, [](T a, T b) { return a + b; }, team);
}

template <class T> __device__ T warp_min(T value) {
    return warp_reduce(value, [](T a, T b) { return b < a ? b : a; });
}

template <class T> __device__ T warp_max(T value) {
    return warp_reduce(value, [](T a, T b) { return b > a ? b : a; });
}

// Gives thread 0 the merger of all `Threads` values. A kernel may call it once for each type.
template <int Threads, class T, class Merge> __device__ T block_reduce(T value, Merge merge) {
    __shared__ T warps[Threads / WARP];
    value = warp_reduce(value, merge);
    if (lane_index() == 0)
        warps[threadIdx.x / WARP] = value;
    __syncthreads();
    for (int i = 1; threadIdx.x == 0 && i < Threads / WARP; i++)
        value = merge(value, warps[i]);
    return value;
}
