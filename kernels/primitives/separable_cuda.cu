#include "kernels/primitives/separable.h"
#include "kernels/runtime/cuda/launch.cuh"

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

sm_image rows_of(sm_image image, int first, int count) {
    image.data = sm_row(&image, first);
    image.shape.height = count;
    return image;
}

double row_work(const sm_separable &s, int taps) {
    return 8.0 * s.to.shape.width * s.to.shape.channels * taps;
}

} // namespace

void sm_run_separable_cuda(sm_lane *lane, const sm_separable *s) {
    const double across = row_work(*s, s->across.taps), down = row_work(*s, s->down.taps);
    in_pieces(lane, s->middle.shape.height, across, [&](int first, int count) {
        sm_separable part = *s;
        part.from = rows_of(s->from, first, count);
        part.middle = rows_of(s->middle, first, count);
        const size_t blocks = size_t(SM_CEIL_DIV(s->to.shape.width, 8)) * SM_CEIL_DIV(count, 32);
        launch(lane, separable_across, {blocks, 256, across * count}, part);
    });
    in_pieces(lane, s->to.shape.height, down, [&](int first, int count) {
        sm_shape samples = rows_of(s->to, first, count).shape;
        samples.width *= samples.channels;
        launch(lane, separable_down, pixel_grid(samples).doing(down * count), *s, samples, first);
    });
}
