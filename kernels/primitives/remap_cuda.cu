#include "kernels/primitives/remap.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

__global__ void remap_pixels(const __grid_constant__ sm_remap r) {
    if (const Pixel p = own_pixel(r.to.shape))
        sm_remap_pixel(&r, p.x, p.y);
}

} // namespace

void sm_run_remap_cuda(sm_lane *lane, const sm_remap *r) {
    launch(lane, remap_pixels, pixel_grid(r->to.shape), *r);
}
