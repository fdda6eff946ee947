#include "kernels/ops/resample/unsharp.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

__global__ void unsharp_pixels(const __grid_constant__ sm_unsharp_mask m) {
    if (const Pixel p = own_pixel(m.to.shape))
        sm_unsharp_pixel(&m, p.x, p.y);
}

} // namespace

void sm_unsharp_cuda(sm_lane *lane, const sm_unsharp_mask *m) {
    launch(lane, unsharp_pixels, pixel_grid(m->to.shape), *m);
}
