// The two passes that work sample by sample, and the table of them all.
#include "kernels/ops/morphology/least.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

template <class T>
__global__ void morphology_convert_keys(sm_pass p, bool dilate, bool back, int columns) {
    const size_t y = thread_index() / columns, x = thread_index() % columns * VECTOR;
    if (y >= size_t(p.to.rows))
        return;
    auto vector = Vector<T>::load(p.from.data + y * p.from.stride + x);
#pragma unroll
    for (T &sample : vector.samples)
        sample = T(back ? sm_key_float(sample, sizeof(T), dilate)
                        : sm_float_key(sample, sizeof(T), dilate));
    vector.store(p.to.data + y * p.to.stride + x);
}

void keys(sm_lane *lane, const sm_pass *pass, bool dilate, bool back) {
    const int columns = SM_CEIL_DIV(pass->to.size, VECTOR);
    launch(lane,
           pass->sample == 4 ? morphology_convert_keys<uint32_t>
                             : morphology_convert_keys<uint64_t>,
           grid_for(size_t(columns) * pass->to.rows), *pass, dilate, back, columns);
}

template <class T>
__global__ void morphology_subtract(sm_image to, sm_image a, sm_image b, sm_image original,
                                    int columns) {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, T,
                                    std::conditional_t<sizeof(T) == 4, int64_t, int32_t>>;
    const int y = int(thread_index() / columns), x = int(thread_index() % columns) * VECTOR;
    if (y >= to.shape.height)
        return;
    auto result = Vector<T>::load(sm_row(&a, y) + x);
    const auto less = Vector<T>::load(sm_row(&b, y) + x);
    const auto kept = to.shape.alpha ? Vector<T>::load(sm_row(&original, y) + x) : less;
#pragma unroll
    for (int i = 0; i < Vector<T>::COUNT; i++) {
        // With alpha there are 2 or 4 channels.
        const bool alpha =
            to.shape.alpha && ((x / int(sizeof(T)) + i + 1) & (to.shape.channels - 1)) == 0;
        result.samples[i] =
            alpha ? kept.samples[i]
                  : T(SM_SUBTRACT(DTYPE<T>, Wide, result.samples[i], less.samples[i]));
    }
    result.store(sm_row(&to, y) + x);
}

void subtract(sm_lane *lane, const sm_image *to, const sm_image *a, const sm_image *b,
              const sm_image *original) {
    const int columns = SM_CEIL_DIV(sm_row_size(to->shape), VECTOR);
    with_dtype(to->shape.dtype, [&](auto sample) {
        launch(lane, morphology_subtract<decltype(sample)>,
               grid_for(size_t(columns) * to->shape.height), *to, *a, *b, *original, columns);
    });
}

} // namespace

const sm_passes sm_passes_cuda = {cuda_line, cuda_taps, cuda_spans, keys, subtract};
