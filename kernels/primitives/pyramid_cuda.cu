// A plane's blur in one launch, with the bits of sm_gaussian. A block filters a tile along its rows
// into shared memory, and then down its columns; a thread makes several neighbours from one window
// in its registers.
#include "kernels/primitives/pyramid.h"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

using Floats = Vector<float>;
constexpr int TILE = 64, THREADS = 512, DOWN = TILE * TILE / THREADS;

struct Bell {
    int radius;
    double exact[SM_PLANE_RADIUS + 1];
    float rounded[SM_PLANE_RADIUS + 1];

    // What input `at` counts for in output `output`, with all of its mirror images.
    __device__ float folded(int output, int at, int side) const {
        const int period = max(2 * (side - 1), 1);
        const auto weight = [&](int place) {
            return abs(place - output) <= radius ? exact[abs(place - output)] : 0;
        };
        double sum = 0;
        for (int base = -((radius + side - 1) / period) * period; base - at <= output + radius;
             base += period)
            sum = sum + (at > 0 && at < side - 1 ? weight(base - at) : 0) + weight(base + at);
        return float(sum);
    }
};

// The weights of the first Reach outputs along an axis, of any in between, and of the last Reach.
template <int Reach> struct Edges {
    static constexpr int TAPS = 2 * Reach + 1;
    float rows[TAPS][TAPS];

    __device__ static bool are_near(int first, int count, int side) {
        return first < Reach || first + count + Reach > side;
    }

    __device__ void fill(const Bell &bell, int side) {
        for (int i = threadIdx.x; i < TAPS * TAPS; i += THREADS) {
            const int row = i / TAPS, output = row <= Reach ? row : side - TAPS + row,
                      at = output + i % TAPS - Reach;
            rows[row][i % TAPS] =
                output >= 0 && at >= 0 && at < side ? bell.folded(output, at, side) : 0;
        }
    }

    __device__ const float *of(int output, int side) const {
        return rows[output < Reach ? output : SM_CLAMP(output - side + TAPS, Reach, TAPS - 1)];
    }
};

// `window` begins Reach before output `first`. What it holds beyond the edges does not count.
template <int Reach, int Count>
__device__ void filter(float (&sums)[Count], const float *window, int first, int side,
                       const Bell &bell, const Edges<Reach> &edges) {
    if (!edges.are_near(first, Count, side)) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            sums[i] = 0;
#pragma unroll
            for (int k = -Reach; k <= Reach; k++)
                sums[i] += bell.rounded[k < 0 ? -k : k] * window[i + Reach + k];
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < Count; i++) {
        const float *weights = edges.of(first + i, side);
        sums[i] = 0;
#pragma unroll
        for (int k = 0; k <= 2 * Reach; k++)
            sums[i] +=
                weights[k] * (unsigned(first + i + k - Reach) < unsigned(side) ? window[i + k] : 0);
    }
}

template <int Reach>
__device__ Floats filter_across(const sm_image &from, int x, int y, const Bell &bell,
                                const Edges<Reach> &edges) {
    constexpr int COUNT = Floats::COUNT, LEAD = SM_ROUND_UP(Reach, COUNT);
    const int last = (from.shape.width - 1) & -COUNT;
    float window[COUNT + 2 * LEAD];
#pragma unroll
    for (int i = 0; i < COUNT + 2 * LEAD; i += COUNT) {
        const Floats some =
            Floats::load(sm_row(&from, y) + sizeof(float) * SM_CLAMP(x - LEAD + i, 0, last));
        memcpy(window + i, &some, sizeof some);
    }
    Floats sums;
    filter(sums.samples, window + LEAD - Reach, x, from.shape.width, bell, edges);
    return sums;
}

// Reach is at least the bell's radius, beyond which its weights are zeros.
template <int Reach>
__global__ void __launch_bounds__(THREADS, 2)
    pyramid_blur(sm_plane_blur b, const __grid_constant__ Bell bell, int first_block) {
    constexpr int VECTORS = TILE / Floats::COUNT;
    __shared__ Floats middle[TILE + 2 * Reach][VECTORS];
    __shared__ Edges<Reach> sides, ends;
    const int width = b.to.shape.width, height = b.to.shape.height;
    const int block = first_block + blockIdx.x, across = SM_CEIL_DIV(width, TILE);
    const int left = block % across * TILE, top = block / across * TILE;
    if (sides.are_near(left, TILE, width))
        sides.fill(bell, width);
    if (ends.are_near(top, TILE, height))
        ends.fill(bell, height);
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < (TILE + 2 * Reach) * VECTORS; i += THREADS) {
        const int x = left + i % VECTORS * Floats::COUNT, y = top - Reach + i / VECTORS;
        if (x < width && y >= 0 && y < height)
            middle[i / VECTORS][i % VECTORS] = filter_across(b.from, x, y, bell, sides);
    }
    __syncthreads();

    const int column = threadIdx.x % TILE, row = threadIdx.x / TILE * DOWN;
    const int x = left + column, y = top + row;
    if (x >= width || y >= height)
        return;
    float window[DOWN + 2 * Reach], sums[DOWN];
#pragma unroll
    for (int i = 0; i < DOWN + 2 * Reach; i++)
        window[i] = middle[row + i][column / Floats::COUNT].samples[column % Floats::COUNT];
    filter(sums, window, y, height, bell, ends);
#pragma unroll
    for (int i = 0; i < DOWN; i++) {
        if (y + i < height)
            sm_float_row(&b.to, y + i)[x] = sums[i];
        if (i % 2 == 0 && x % 2 == 0 && x / 2 < b.half.shape.width &&
            (y + i) / 2 < b.half.shape.height)
            sm_float_row(&b.half, (y + i) / 2)[x / 2] = sums[i];
    }
}

} // namespace

void sm_blur_plane_cuda(sm_lane *lane, const sm_plane_blur *b, const double *weights, int radius) {
    Bell bell = {radius};
    for (int k = 0; k <= radius; k++)
        bell.rounded[k] = float(bell.exact[k] = weights[k]);
    const auto kernel = radius <= 6    ? pyramid_blur<6>
                        : radius <= 10 ? pyramid_blur<10>
                                       : pyramid_blur<SM_PLANE_RADIUS>;
    const int tiles = SM_CEIL_DIV(b->to.shape.width, TILE) * SM_CEIL_DIV(b->to.shape.height, TILE);
    const double work = 8.0 * TILE * TILE * (radius + 1);
    in_pieces(lane, tiles, work, [&](int first, int count) {
        launch(lane, kernel, {size_t(count), THREADS, work * count}, *b, bell, first);
    });
}
