#include "kernels/primitives/warp.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

__global__ void warp_pixels(const __grid_constant__ sm_warp w) {
    if (const Pixel p = own_pixel(w.to.shape))
        sm_warp_pixel(&w, p.x, p.y);
}

} // namespace

void sm_warp_cuda(sm_lane *lane, const sm_warp *w) {
    launch(lane, warp_pixels, pixel_grid(w->to.shape), *w);
}
