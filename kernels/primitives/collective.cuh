// Sums over a warp or a block. All of its threads must call, and a block must be whole warps.
#pragma once

#include "kernels/runtime/cuda/launch.cuh"

template <class T> struct Prefix {
    T before, total; // of the threads before this one, and of all
};

__device__ inline int lane_index() {
    return threadIdx.x % WARP;
}

template <class T> __device__ T warp_sum(T value) {
#pragma unroll
    for (int step = WARP / 2; step > 0; step /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

template <class T> __device__ Prefix<T> warp_prefix(T value) {
    T sum = value;
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
        const T other = __shfl_up_sync(ALL_LANES, sum, step);
        sum += lane_index() >= step ? other : 0;
    }
    return {sum - value, __shfl_sync(ALL_LANES, sum, WARP - 1)};
}

template <class T> __device__ Prefix<T> block_prefix(T value) {
    __shared__ T totals[WARP];
    const Prefix<T> own = warp_prefix(value);
    __syncthreads(); // an earlier call may still be reading
    if (lane_index() == 0)
        totals[threadIdx.x / WARP] = own.total;
    __syncthreads();
    const Prefix<T> warps =
        warp_prefix(lane_index() < int(blockDim.x / WARP) ? totals[lane_index()] : 0);
    return {own.before + __shfl_sync(ALL_LANES, warps.before, threadIdx.x / WARP), warps.total};
}
