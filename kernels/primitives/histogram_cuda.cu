#include "kernels/primitives/histogram.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

constexpr int THREADS = 256;

// A block takes some rows of one channel. The lowest 256 levels are counted in shared memory first.
__global__ void __launch_bounds__(THREADS)
    histogram_count(uint64_t *counts, sm_image picture, int first, int channels) {
    __shared__ uint32_t own[THREADS];
    const int index = blockIdx.x % channels, channel = first + index;
    auto *totals = reinterpret_cast<unsigned long long *>(counts) +
                   index * (int(sm_dtype_peak(picture.shape.dtype)) + 1);
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int y = blockIdx.x / channels; y < picture.shape.height; y += gridDim.x / channels) {
        for (int x = threadIdx.x; x < picture.shape.width; x += THREADS) {
            const int level = sm_counted_level(sm_row(&picture, y), picture.shape, channel, x);
            if (level >= THREADS)
                atomicAdd(totals + level, 1);
            else if (level >= 0)
                atomicAdd(own + level, 1u);
        }
    }
    __syncthreads();
    if (own[threadIdx.x])
        atomicAdd(totals + threadIdx.x, own[threadIdx.x]);
}

} // namespace

void sm_count_levels_cuda(sm_lane *lane, uint64_t *counts, const sm_image *picture, int first,
                          int channels) {
    const size_t each = SM_MIN(picture->shape.height, 8 * lane->device->processors / channels);
    launch(lane, histogram_count, {each * channels, THREADS}, counts, *picture, first, channels);
}
