#include "kernels/ops/threshold/adaptive.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

template <bool Down>
__global__ void threshold_slide(const __grid_constant__ sm_adapting a, sm_shape starts) {
    if (const Pixel p = own_pixel(starts))
        Down ? sm_slide_down(&a, p.x, p.y * SM_SLIDE) : sm_slide_across(&a, p.x * SM_SLIDE, p.y);
}

} // namespace

void sm_adapt_cuda(sm_lane *lane, const sm_adapting *a) {
    sm_shape down = a->to.shape, across = down;
    down.height = SM_CEIL_DIV(down.height, SM_SLIDE);
    across.width = SM_CEIL_DIV(across.width, SM_SLIDE);
    launch(lane, threshold_slide<true>, pixel_grid(down), *a, down);
    launch(lane, threshold_slide<false>, pixel_grid(across), *a, across);
}
