#include "kernels/primitives/layers.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

__global__ void layers_lay_pixels(const __grid_constant__ sm_layers l) {
    if (const Pixel p = own_pixel(l.to.shape))
        sm_lay_pixel(&l, p.x, p.y);
}

} // namespace

void sm_lay_cuda(sm_lane *lane, const sm_layers *l) {
    launch(lane, layers_lay_pixels, pixel_grid(l->to.shape), *l);
}
