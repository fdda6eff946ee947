#include "kernels/primitives/grey.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

__global__ void make_grey(sm_image to, sm_image from, sm_grey_kind kind) {
    if (const Pixel p = own_pixel(to.shape))
        sm_grey_pixel(&to, &from, kind, p.x, p.y);
}

} // namespace

void sm_make_grey_cuda(sm_lane *lane, const sm_image *to, const sm_image *from, sm_grey_kind kind) {
    launch(lane, make_grey, pixel_grid(to->shape), *to, *from, kind);
}
