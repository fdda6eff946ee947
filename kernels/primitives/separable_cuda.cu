#include "kernels/primitives/separable.cuh"

namespace {

// A warp takes 8 columns of 4 rows: when a picture shrinks, neighbours in a row read far apart.
__global__ void separable_across(const __grid_constant__ sm_separable s) {
    const unsigned across = SM_CEIL_DIV(s.middle.shape.width, 8);
    const int x = blockIdx.x % across * 8 + threadIdx.x % 8,
              y = blockIdx.x / across * 32 + threadIdx.x / 8;
    if (x < s.middle.shape.width && y < s.middle.shape.height)
        sm_filter_any_across(&s, x, y);
}

// A thread to a sample. A pixel with alpha has 2 or 4, so they are all in one warp.
__global__ void separable_down(const __grid_constant__ sm_separable s, sm_shape samples, int top) {
    Pixel p = own_pixel(samples);
    p.y += top;
    const int channels = s.to.shape.channels, taps = p ? s.down.taps : 0;
    float sum = 0;
#pragma unroll 4
    for (int k = 0; k < taps; k++) {
        const auto *row =
            reinterpret_cast<const float *>(sm_row(&s.middle, s.down.starts[p.y] + k));
        sum += sm_weights_of(&s.down, p.y)[k].real * row[p.x];
    }
    const float last =
        s.to.shape.alpha ? __shfl_sync(ALL_LANES, sum, p.x % WARP | (channels - 1)) : 0;
    if (p)
        sm_store_filtered(&s, p.x / channels, p.y, p.x % channels, sum, last);
}

} // namespace

void sm_run_separable_cuda(sm_lane *lane, const sm_separable *s) {
    const sm_shape to = s->to.shape;
    if (s->as_pillow && !to.alpha)
        return filter_bytes(lane, *s);
    in_pieces_across(lane, *s, [&](const sm_separable &part, double work) {
        const size_t blocks =
            size_t(SM_CEIL_DIV(to.width, 8)) * SM_CEIL_DIV(part.middle.shape.height, 32);
        launch(lane, separable_across, {blocks, 256, work}, part);
    });
    in_pieces_down(lane, *s, [&](int top, int count, double work) {
        const sm_shape samples = {to.width * to.channels, count};
        launch(lane, separable_down, pixel_grid(samples).doing(work), *s, samples, top);
    });
}
