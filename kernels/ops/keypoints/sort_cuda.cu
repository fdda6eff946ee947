#include "kernels/ops/keypoints/detector.h"
#include "kernels/primitives/sort.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

struct Precedes {
    __device__ bool operator()(const sm_keypoint &a, const sm_keypoint &b) const {
        return sm_keypoint_precedes(&a, &b);
    }
};

// Up to so many, counting each one's betters in one launch is quicker than the dozen of a sort.
constexpr int FEW = 16384;
constexpr int THREADS = 512, TILE = 4 * THREADS;

// A lane has a keypoint, and each warp of the block compares it with a share of all. Their
// responses nearly always decide.
__global__ void __launch_bounds__(THREADS)
    keypoints_rank(sm_keypoint *to, int kept, const sm_keypoint *all, int count) {
    __shared__ Vector<float> responses[THREADS];
    __shared__ int ranks[WARP];
    const int index = min(int(blockIdx.x) * WARP + lane_index(), count - 1);
    const sm_keypoint own = all[index];
    int rank = 0;
    if (threadIdx.x < WARP)
        ranks[threadIdx.x] = 0;
    for (int first = 0; first < count; first += TILE) {
#pragma unroll
        for (int i = 0, at = first + 4 * threadIdx.x; i < 4; i++, at++)
            responses[threadIdx.x].samples[i] = at < count ? all[at].response : -INFINITY;
        __syncthreads();
        for (int i = threadIdx.x / WARP; i < THREADS && first + 4 * i < count;
             i += THREADS / WARP) {
            const Vector<float> some = responses[i];
            bool ties = false;
#pragma unroll
            for (const float response : some.samples)
                rank += response > own.response, ties |= response == own.response;
            for (int at = first + 4 * i; ties && at < min(first + 4 * i + 4, count); at++)
                if (all[at].response == own.response)
                    rank += at < index ? !Precedes()(own, all[at]) : Precedes()(all[at], own);
        }
        __syncthreads();
    }
    atomicAdd(ranks + lane_index(), rank);
    __syncthreads();
    if (threadIdx.x < WARP && int(blockIdx.x * WARP + threadIdx.x) < count &&
        ranks[threadIdx.x] < kept)
        to[ranks[threadIdx.x]] = own;
}

} // namespace

void sm_keep_strongest_cuda(sm_lane *lane, sm_keypoint *to, int kept, sm_keypoint *all, int count) {
    if (count <= FEW)
        return launch(lane, keypoints_rank,
                      {size_t(SM_CEIL_DIV(count, WARP)), THREADS, double(count) * count}, to, kept,
                      all, count);
    sort_keys(lane, all, count, Precedes());
    sm_lane_copy(lane, to, all, kept * sizeof *all);
}
