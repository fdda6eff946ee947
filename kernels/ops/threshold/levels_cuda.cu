#include "kernels/ops/threshold/levels.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

constexpr int THREADS = 256;

// The lowest 256 levels are counted in shared memory first.
__global__ void __launch_bounds__(THREADS)
    threshold_count_levels(uint64_t *counts, sm_image picture) {
    __shared__ uint32_t own[THREADS];
    auto *totals = reinterpret_cast<unsigned long long *>(counts);
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int y = blockIdx.x; y < picture.shape.height; y += gridDim.x) {
        for (int x = threadIdx.x; x < picture.shape.width; x += THREADS) {
            const uint32_t level = sm_level_at(&picture, x, y);
            if (level < THREADS)
                atomicAdd(own + level, 1u);
            else
                atomicAdd(totals + level, 1);
        }
    }
    __syncthreads();
    if (own[threadIdx.x])
        atomicAdd(totals + threadIdx.x, own[threadIdx.x]);
}

void count(sm_lane *lane, uint64_t *counts, const sm_image *picture) {
    launch(lane, threshold_count_levels,
           {size_t(SM_MIN(picture->shape.height, 8 * lane->device->processors)), THREADS}, counts,
           *picture);
}

template <bool Down>
__global__ void threshold_slide(const __grid_constant__ sm_adapting a, sm_shape starts) {
    if (const Pixel p = own_pixel(starts))
        Down ? sm_slide_down(&a, p.x, p.y * SM_SLIDE) : sm_slide_across(&a, p.x * SM_SLIDE, p.y);
}

void adapt(sm_lane *lane, const sm_adapting *a) {
    sm_shape down = a->to.shape, across = down;
    down.height = SM_CEIL_DIV(down.height, SM_SLIDE);
    across.width = SM_CEIL_DIV(across.width, SM_SLIDE);
    launch(lane, threshold_slide<true>, pixel_grid(down), *a, down);
    launch(lane, threshold_slide<false>, pixel_grid(across), *a, across);
}

} // namespace

const sm_level_routines *sm_levels_cuda(void) {
    static const sm_level_routines routines = {count, adapt};
    return &routines;
}
