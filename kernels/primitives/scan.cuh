// Prefix sums over a warp, a block, a grid or an array. All threads of the warp or the block must
// call, and a block must be whole warps.
#pragma once

#include "kernels/primitives/reduce.cuh"

template <class T> struct Prefix {
    T before, total; // of the threads before this one, and of all
};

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

// Numbers the blocks as they come. One may wait for those of earlier turns, which are sure to run.
__device__ inline uint32_t take_turn(uint32_t *turns) {
    __shared__ uint32_t turn;
    __syncthreads(); // an earlier call may still be reading
    if (threadIdx.x == 0)
        turn = atomicAdd(turns, 1);
    __syncthreads();
    return turn;
}

// The sum, below 2^62, of the values that earlier turns bring. `posts` has a zero for each turn.
// Each posts its own value, and then the sum with it, at which later ones can stop looking back
// (Merrill and Garland, NVR-2016-002).
__device__ inline uint64_t sum_of_earlier_turns(volatile uint64_t *posts, int turn, uint64_t own) {
    constexpr uint64_t ALONE = uint64_t(1) << 62, WHOLE = 2 * ALONE;
    __shared__ uint64_t earlier;
    if (threadIdx.x == 0)
        posts[turn] = own | ALONE;
    uint64_t sum = 0;
    unsigned wholes = threadIdx.x >= WARP;
    for (int other = turn - 1 - lane_index(); !wholes; other -= WARP) {
        uint64_t post = other < 0 ? WHOLE : 0;
        while (!post)
            post = posts[other];
        wholes = __ballot_sync(ALL_LANES, post >= WHOLE);
        sum += warp_sum(!wholes || lane_index() < __ffs(wholes) ? post % ALONE : 0);
    }
    if (threadIdx.x == 0) {
        posts[turn] = (sum + own) | WHOLE;
        earlier = sum;
    }
    __syncthreads();
    return earlier;
}

constexpr int SCAN_THREADS = 1024;

// One block takes each member of the items.
template <int Members>
__global__ void __launch_bounds__(SCAN_THREADS) scan_members(uint32_t *items, uint32_t count) {
    constexpr int EACH = 8;
    uint32_t *values = items + blockIdx.x, carried = 0;
    for (uint32_t base = 0; base <= count; base += SCAN_THREADS * EACH) {
        const uint32_t first = base + threadIdx.x * EACH;
        uint32_t before[EACH], sum = 0;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            before[i] = sum;
            sum += first + i < count ? values[(first + i) * Members] : 0;
        }
        const Prefix<uint32_t> prefix = block_prefix(sum);
#pragma unroll
        for (int i = 0; i < EACH; i++)
            if (first + i <= count)
                values[(first + i) * Members] = carried + prefix.before + before[i];
        carried += prefix.total;
    }
}

// Replaces each item, and one more at the end, by the sum of those before it. An item is one or
// more 32-bit numbers, which are summed apart and wrap. It suits up to a few million items.
template <class Item> void scan_array(sm_lane *lane, Item *items, uint32_t count) {
    constexpr int MEMBERS = sizeof(Item) / sizeof(uint32_t);
    launch(lane, scan_members<MEMBERS>, {MEMBERS, SCAN_THREADS},
           reinterpret_cast<uint32_t *>(items), count);
}
