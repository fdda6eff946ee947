#include "kernels/ops/combine/combine.h"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

// A thread takes sixteen samples. The last of a row reach into its padding.
template <int Mode>
__global__ void combine_bytes(const __grid_constant__ sm_combination k, sm_shape vectors) {
    const Pixel p = own_pixel(vectors);
    if (!p)
        return;
    auto a = Vector<uint8_t>::load(sm_row(&k.a, p.y) + p.x * VECTOR);
    const auto b = Vector<uint8_t>::load(sm_row(&k.b, p.y) + p.x * VECTOR);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        a.samples[i] = sm_combine_bytes(sm_combine_mode(Mode), a.samples[i], b.samples[i]);
    a.store(sm_row(&k.to, p.y) + p.x * VECTOR);
}

__global__ void combine_any(const __grid_constant__ sm_combination k) {
    if (const Pixel p = own_pixel(k.to.shape))
        sm_combine_pixel(&k, p.x, p.y);
}

} // namespace

void sm_combine_cuda(sm_lane *lane, const sm_combination *k) {
    if (!k->bytes)
        return launch(lane, combine_any, pixel_grid(k->to.shape), *k);
    sm_shape vectors = k->to.shape;
    vectors.width = SM_CEIL_DIV(sm_row_size(vectors), VECTOR);
    with_constant<SM_LEAST, SM_GREATEST, SM_ADD, SM_SUBTRACT, SM_MULTIPLY>(k->mode, [&](auto mode) {
        launch(lane, combine_bytes<decltype(mode)::value>, pixel_grid(vectors), *k, vectors);
    });
}
