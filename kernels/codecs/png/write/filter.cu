// A block tries all five filters on its row, four bytes at a time, and writes the best.
#include "kernels/codecs/png/filter.h"
#include "kernels/codecs/png/write/deflate.cuh"

namespace {

constexpr int THREADS = 128;
constexpr uint32_t ONES = 0x01010101, TOPS = 0x80808080;

// A row as the file has it: big-endian, with zeros to its left.
struct Row {
    const uint32_t *words;
    int count; // 0 for the row above the first
    uint32_t order;

    __device__ uint32_t word(int index) const {
        return unsigned(index) < unsigned(count) ? __byte_perm(__ldg(words + index), 0, order) : 0;
    }
    __device__ uint32_t at(int byte) const {
        return __funnelshift_r(word(byte >> 2), word((byte >> 2) + 1), 8 * byte);
    }
};

__device__ uint32_t pick(uint32_t mask, uint32_t yes, uint32_t no) {
    return (mask & yes) | (~mask & no);
}

// sm_paeth, on each byte.
__device__ uint32_t paeth(uint32_t left, uint32_t up, uint32_t corner) {
    const uint32_t to_left = __vabsdiffu4(up, corner), to_up = __vabsdiffu4(left, corner);
    const uint32_t one_side = ~(__vcmpleu4(corner, left) ^ __vcmpleu4(corner, up));
    const uint32_t to_corner = __vabsdiffu4(to_left, to_up) | one_side;
    const uint32_t left_nearer = __vcmpleu4(to_left, to_up);
    return pick(__vcmpleu4(pick(left_nearer, to_left, to_up), to_corner),
                pick(left_nearer, left, up), corner);
}

__device__ uint32_t predict(int filter, uint32_t left, uint32_t up, uint32_t corner) {
    return filter == SM_FILTER_NONE      ? 0
           : filter == SM_FILTER_SUB     ? left
           : filter == SM_FILTER_UP      ? up
           : filter == SM_FILTER_AVERAGE ? (left & up) + (((left ^ up) & ~ONES) >> 1)
                                         : paeth(left, up, corner);
}

// Each byte, or SM_FILTER_CAP if that is less.
__device__ uint32_t capped(uint32_t bytes) {
    constexpr uint32_t CAPS = SM_FILTER_CAP * ONES;
    const uint32_t over = (((bytes & ~CAPS) >> 1) + ~TOPS) & TOPS;
    return (bytes | (over - (over >> 7))) & CAPS;
}

// A long row is judged by a quarter of its words, in runs of eight.
constexpr int SAMPLED_FROM = 4 * THREADS;

__device__ int sampled(int n, bool sparse) {
    return sparse ? n / 8 * 32 + n % 8 : n;
}

__device__ int choose(const Row &row, const Row &above, int size, int pixel) {
    __shared__ uint32_t totals[SM_FILTERS];
    if (threadIdx.x < SM_FILTERS)
        totals[threadIdx.x] = 0;
    __syncthreads();
    uint32_t costs[SM_FILTERS] = {};
    const bool sparse = row.count >= SAMPLED_FROM;
#pragma unroll 2
    for (int n = threadIdx.x, i; (i = sampled(n, sparse)) < row.count; n += THREADS) {
        const uint32_t value = row.word(i), left = row.at(4 * i - pixel);
        const uint32_t up = above.word(i), corner = above.at(4 * i - pixel);
        const uint32_t weights = ONES >> 8 * max(0, 4 * i + 4 - size);
#pragma unroll
        for (int f = 0; f < SM_FILTERS; f++)
            costs[f] = __dp4a(capped(__vabsdiffu4(value, predict(f, left, up, corner))), weights,
                              costs[f]);
    }
#pragma unroll
    for (int f = 0; f < SM_FILTERS; f++)
        if (const uint32_t sum = warp_sum(costs[f]); lane_index() == 0)
            atomicAdd(&totals[f], sum);
    __syncthreads();
    int best = 0;
    for (int f = 1; f < SM_FILTERS; f++)
        best = totals[f] < totals[best] ? f : best;
    return best;
}

// Threads take the aligned words of the stream, wherever those fall in the row.
template <int Filter>
__device__ void apply(uint8_t *to, const Row &row, const Row &above, int size, int pixel) {
#pragma unroll 2
    for (int at = 4 * threadIdx.x - int(uintptr_t(to) % 4); at < size; at += 4 * THREADS) {
        const uint32_t bytes = __vsub4(
            row.at(at), predict(Filter, row.at(at - pixel), above.at(at), above.at(at - pixel)));
        if (at >= 0 && at + 4 <= size)
            *reinterpret_cast<uint32_t *>(to + at) = bytes;
        else
            for (int i = max(0, -at); i < min(4, size - at); i++)
                to[at + i] = uint8_t(bytes >> 8 * i);
    }
}

__global__ void __launch_bounds__(THREADS) png_filter_rows(Deflation d, sm_image image) {
    const int y = blockIdx.x, size = sm_row_size(image.shape), pixel = sm_pixel_size(image.shape);
    const Row row = {reinterpret_cast<const uint32_t *>(sm_row(&image, y)), SM_CEIL_DIV(size, 4),
                     image.shape.dtype == SM_U16 ? 0x2301u : 0x3210u};
    const Row above = {row.words - (y ? image.stride / 4 : 0), y ? row.count : 0, row.order};
    uint8_t *to = d.filtered + size_t(y) * (size + 1);
    const int best = choose(row, above, size, pixel);
    if (threadIdx.x == 0)
        *to = uint8_t(best);
    (best == SM_FILTER_NONE      ? apply<SM_FILTER_NONE>(to + 1, row, above, size, pixel)
     : best == SM_FILTER_SUB     ? apply<SM_FILTER_SUB>(to + 1, row, above, size, pixel)
     : best == SM_FILTER_UP      ? apply<SM_FILTER_UP>(to + 1, row, above, size, pixel)
     : best == SM_FILTER_AVERAGE ? apply<SM_FILTER_AVERAGE>(to + 1, row, above, size, pixel)
                                 : apply<SM_FILTER_PAETH>(to + 1, row, above, size, pixel));
    if (y > 0)
        return;
    for (size_t i = d.size + threadIdx.x; i < size_t(d.segments) * SEGMENT + STREAM_MARGIN;
         i += THREADS)
        d.filtered[i] = 0;
    if (threadIdx.x == 0)
        *d.totals = {};
}

} // namespace

void filter_rows(sm_lane *lane, const Deflation &d, const sm_image &image) {
    launch(lane, png_filter_rows, {size_t(image.shape.height), THREADS}, d, image);
}
