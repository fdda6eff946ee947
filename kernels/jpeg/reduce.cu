// Makes a picture fit for JPEG: 8 bits, and no alpha.
#include "kernels/cuda/codecs.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/reduce.h"

namespace {

__global__ void reduce(sm_image to, sm_image from) {
    const int x = int(thread_index() % to.shape.width), y = int(thread_index() / to.shape.width);
    for (int c = 0; y < to.shape.height && c < to.shape.channels; c++)
        sm_row(&to, y)[x * to.shape.channels + c] =
            uint8_t(sm_reduced_sample(sm_row(&from, y), from.shape, SM_U8, x, c));
}

} // namespace

void sm_cuda_reduce(sm_lane *lane, const sm_image *to, const sm_image *from) {
    launch(lane, reduce, grid_for(size_t(to->shape.width) * to->shape.height), *to, *from);
}
