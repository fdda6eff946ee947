// absdiff on the device. One pass writes the difference and leaves each block's statistics; a
// single block then adds those in a fixed order, so that sums of floats are repeatable.
#include "kernels/ops/absdiff/difference.h"
#include "kernels/primitives/pass.cuh"
#include "kernels/primitives/reduce.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int BLOCKS_PER_PROCESSOR = 18, MOST_BLOCKS = 8192;

__device__ void merge_block(sm_changes own, sm_changes *to) {
    own = block_reduce<THREADS>(own, [](sm_changes a, const sm_changes &b) {
        sm_changes_merge(&a, &b);
        return a;
    });
    if (threadIdx.x == 0)
        *to = own;
}

__global__ void __launch_bounds__(THREADS)
    absdiff_merge(sm_changes *total, const sm_changes *parts, int count) {
    sm_changes own = sm_no_changes();
    for (int i = threadIdx.x; i < count; i += THREADS)
        sm_changes_merge(&own, &parts[i]);
    merge_block(own, total);
}

__global__ void __launch_bounds__(THREADS, 4)
    absdiff_any(const __grid_constant__ sm_difference d, sm_changes *parts) {
    sm_changes own = sm_no_changes();
    const size_t width = d.to.shape.width;
    for (size_t i = thread_index(); i < width * d.to.shape.height; i += gridDim.x * THREADS)
        sm_difference_pixel(&d, int(i % width), int(i / width), &own);
    merge_block(own, parts + blockIdx.x);
}

// Sums for 8 and 16-bit samples, which stay packed in their words throughout.
template <class T> struct PackedSums {
    static constexpr bool BYTES = sizeof(T) == 1;
    static constexpr uint32_t ONES = BYTES ? 0x01010101 : 0x00010001;
    static constexpr uint32_t TOPS = ONES << (8 * sizeof(T) - 1);
    uint32_t threshold, max_odd = 0, max_even = 0;
    uint64_t sum = 0, squares = 0;

    __device__ explicit PackedSums(const sm_difference &d)
        : threshold(uint32_t(sm_whole_threshold(&d)) * ONES) {}

    __device__ static uint32_t distance(uint32_t a, uint32_t b) {
        if constexpr (std::is_signed_v<T>)
            return BYTES ? __vminu4(__vabsdiffs4(a, b), ~TOPS)
                         : __vminu2(__vabsdiffs2(a, b), ~TOPS);
        else
            return BYTES ? __vabsdiffu4(a, b) : __vabsdiffu2(a, b);
    }

    // One bit for each sample that is above the threshold. The low bits are compared by a
    // subtraction that cannot borrow from the next sample, and the top bits decide the rest.
    __device__ unsigned above(uint32_t word) const {
        const uint32_t low_within = (threshold | TOPS) - (word & ~TOPS);
        const uint32_t tops = ((word & ~threshold) | (~(word ^ threshold) & ~low_within)) & TOPS;
        return BYTES ? tops * 0x00204081 >> 28 : tops * 0x00008001 >> 30;
    }

    // Turns `a` into the distances, and returns the bits of the samples above the threshold.
    __device__ unsigned add(Vector<T> &a, const Vector<T> &b) {
        uint32_t x[4], y[4], sum_here = 0, squares_here = 0, bits = 0;
        memcpy(x, &a, VECTOR);
        memcpy(y, &b, VECTOR);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint32_t word = x[i] = distance(x[i], y[i]);
            bits |= above(word) << (i * 4 / sizeof(T));
            max_odd = __vmaxu2(max_odd, word);
            if constexpr (BYTES) {
                max_even = __vmaxu2(max_even, word << 8);
                sum_here = __dp4a(word, ONES, sum_here);
                squares_here = __dp4a(word, word, squares_here);
            } else {
                const uint32_t low = word & 0xffff, high = word >> 16;
                sum_here += low + high;
                squares += uint64_t(low) * low + uint64_t(high) * high;
            }
        }
        sum += sum_here;
        squares += squares_here;
        memcpy(&a, x, VECTOR);
        return bits;
    }

    __device__ void finish(sm_changes &changes) const {
        const uint32_t halves = __vmaxu2(max_odd, max_even);
        changes.max = max(halves >> 16, halves & 0xffff) >> (BYTES ? 8 : 0);
        changes.sum = double(sum);
        changes.squares = double(squares);
    }
};

// The same for wider samples, one at a time.
template <class T> struct WideSums {
    double threshold;
    sm_changes sums = sm_no_changes();

    __device__ explicit WideSums(const sm_difference &d) : threshold(d.threshold) {}

    __device__ unsigned add(Vector<T> &a, const Vector<T> &b) {
        unsigned bits = 0;
#pragma unroll
        for (int i = 0; i < Vector<T>::COUNT; i++) {
            const double x = a.samples[i], y = b.samples[i], distance = sm_distance(DTYPE<T>, x, y);
            a.samples[i] = T(distance);
            bits |= unsigned(sm_changes_add(&sums, sm_counted(distance, x, y), threshold)) << i;
        }
        return bits;
    }

    __device__ void finish(sm_changes &changes) const {
        changes.max = sums.max;
        changes.sum = sums.sum;
        changes.squares = sums.squares;
    }
};

// The fewest vectors that hold whole pixels; a thread takes that many at a time.
template <class T, int Channels>
constexpr int GROUP = Channels == 3 ? 3 : SM_CEIL_DIV(Channels *int(sizeof(T)), VECTOR);

// Clears the samples from `count` on, which are a row's padding.
template <class T> __device__ void keep_first(Vector<T> &vector, int count) {
    uint32_t words[4];
    memcpy(words, &vector, VECTOR);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int bytes = count * int(sizeof(T)) - 4 * i;
        words[i] &= bytes >= 4 ? ~0u : bytes <= 0 ? 0 : ~(~0u << 8 * bytes);
    }
    memcpy(&vector, words, VECTOR);
}

// From a bit for each sample to one for each pixel, at its first sample.
template <int Channels, class Bits> __device__ Bits by_pixel(Bits bits) {
    constexpr Bits firsts =
        Bits(Channels == 3 ? 0x9249249249249249 : ~0ull / ((1 << Channels) - 1));
    Bits any = bits;
#pragma unroll
    for (int c = 1; c < Channels; c++)
        any |= bits >> c;
    return any & firsts;
}

// What `a` is compared with. RGBA becomes distances first, which are then compared with zeros.
enum class Against { OTHER, VALUE, RGBA };

// The three distances of a pixel, in the low bytes.
__device__ uint32_t rgba_distances(uint32_t a, uint32_t b) {
    if ((a & b) >> 24 == UINT8_MAX)
        return __vabsdiffu4(a, b);
    uint8_t x[4], y[4];
    memcpy(x, &a, sizeof a);
    memcpy(y, &b, sizeof b);
    return sm_rgba_distance(x, y, 0) | sm_rgba_distance(x, y, 1) << 8 |
           sm_rgba_distance(x, y, 2) << 16;
}

// Those of 16 pixels from `x` on, in three vectors.
__device__ void load_rgba(Vector<uint8_t> *to, const sm_difference &d, int x, int y) {
    Vector<uint32_t> a[4], b[4];
    uint32_t words[12];
#pragma unroll
    for (int v = 0; v < 4; v++) {
        const int at = 4 * (x + 4 * v < d.a.shape.width ? x + 4 * v : x);
        a[v] = Vector<uint32_t>::load(sm_row(&d.a, y) + at);
        b[v] = Vector<uint32_t>::load(sm_row(&d.b, y) + at);
    }
#pragma unroll
    for (int v = 0; v < 4; v++) {
        uint32_t *pixels = a[v].samples;
#pragma unroll
        for (int i = 0; i < 4; i++)
            pixels[i] = rgba_distances(pixels[i], b[v].samples[i]);
#pragma unroll
        for (int i = 0; i < 3; i++)
            words[3 * v + i] = pixels[i] >> 8 * i | pixels[i + 1] << (24 - 8 * i);
    }
    memcpy(to, words, sizeof words);
}

// A thread keeps to one column of groups, so that the box's sides need no work until its last row.
template <class T, int Channels> struct Column {
    static constexpr int VECTORS = GROUP<T, Channels>, COUNT = Vector<T>::COUNT;
    using Bits = std::conditional_t<(VECTORS * COUNT > 32), uint64_t, uint32_t>;

    const sm_difference &d;
    const int first, samples; // its first sample, and how many the row has from there on
    std::conditional_t<sizeof(T) <= 2, PackedSums<T>, WideSums<T>> sums{d};
    Bits ever = 0;
    int changed = 0, top = INT32_MAX, bottom = -1;

    // Loads several rows before it uses any, to have enough bytes in flight. Only the last column
    // is Ragged.
    template <int Rows, bool Ragged, Against What> __device__ void add_rows(int y, int step) {
        Vector<T> a[Rows][VECTORS], b[Rows][VECTORS] = {};
        if constexpr (What == Against::RGBA)
            load_rgba(a[0], d, first / Channels, y);
#pragma unroll
        for (int i = 0; What != Against::RGBA && i < Rows * VECTORS; i++) {
            const int row = i / VECTORS, v = i % VECTORS;
            const int at = (first + (Ragged && v * COUNT >= samples ? 0 : v * COUNT)) * sizeof(T);
            a[row][v] = Vector<T>::load(sm_row(&d.a, y + row * step) + at);
            if constexpr (What == Against::OTHER)
                b[row][v] = Vector<T>::load(sm_row(&d.b, y + row * step) + at);
#pragma unroll
            for (int s = 0; What == Against::VALUE && s < COUNT; s++)
                b[row][v].samples[s] = T(d.value[(v * COUNT + s) % Channels]);
        }
#pragma unroll
        for (int row = 0; row < Rows; row++, y += step) {
            Bits bits = 0;
#pragma unroll
            for (int v = 0; v < VECTORS; v++) {
                if constexpr (Ragged) {
                    keep_first(a[row][v], samples - v * COUNT);
                    keep_first(b[row][v], samples - v * COUNT);
                }
                bits |= Bits(sums.add(a[row][v], b[row][v])) << (v * COUNT);
                if (!Ragged || v * COUNT < samples)
                    a[row][v].store(sm_row(&d.to, y) + (first + v * COUNT) * int(sizeof(T)));
            }
            changed += __popcll(by_pixel<Channels>(bits));
            ever |= bits;
            top = bits ? min(top, y) : top;
            bottom = bits ? y : bottom;
        }
    }

    template <Against What> __device__ void add_all(int y, int step) {
        constexpr int ROWS = VECTORS == 1 ? 4 : 1;
        for (; samples >= VECTORS * COUNT && y + (ROWS - 1) * step < d.to.shape.height;
             y += ROWS * step)
            add_rows<ROWS, false, What>(y, step);
        for (; y < d.to.shape.height; y += step)
            add_rows<1, true, What>(y, step);
    }

    __device__ sm_changes changes() const {
        sm_changes own = sm_no_changes();
        sums.finish(own);
        own.changed = changed;
        if (changed) {
            own.left = (first + __ffsll(ever) - 1) / Channels;
            own.right = (first + 63 - __clzll(ever)) / Channels;
            own.top = top;
            own.bottom = bottom;
        }
        return own;
    }
};

// The grid has at least a thread for each column.
template <class T, int Channels, Against What>
__global__ void __launch_bounds__(THREADS, 3)
    absdiff_plain(const __grid_constant__ sm_difference d, sm_changes *parts, int columns) {
    const int thread = int(thread_index()), step = gridDim.x * THREADS / columns;
    const int first = thread % columns * GROUP<T, Channels> * Vector<T>::COUNT;
    Column<T, Channels> column = {d, first, d.to.shape.width * Channels - first};
    if (thread / columns < step)
        column.template add_all<What>(thread / columns, step);
    sm_changes own = column.changes();
    own.pixels = thread == 0 ? double(d.to.shape.width) * d.to.shape.height : 0;
    merge_block(own, parts + blockIdx.x);
}

} // namespace

void sm_absdiff_cuda(sm_call *call, sm_lane *lane, sm_difference d) {
    const sm_shape shape = d.to.shape;
    const size_t items = SM_CEIL_DIV(sm_image_size(shape), VECTOR);
    const size_t most = SM_MIN(MOST_BLOCKS, lane->device->processors * BLOCKS_PER_PROCESSOR);
    const size_t fewest = SM_CEIL_DIV(sm_tight_stride(shape), VECTOR * THREADS);
    const Grid grid = {SM_MAX(SM_MIN(SM_CEIL_DIV(items, 4 * THREADS), most), fewest), THREADS};
    auto *parts = allocate<sm_changes>(lane, grid.blocks + 1);
    if (!parts)
        return;
    if (d.rgba)
        launch(lane, absdiff_plain<uint8_t, 3, Against::RGBA>, grid, d, parts,
               SM_CEIL_DIV(shape.width, VECTOR));
    else if (!d.plain)
        launch(lane, absdiff_any, grid, d, parts);
    else
        with_dtype(shape.dtype, [&](auto sample) {
            with_constant<1, 2, 3, 4>(shape.channels, [&](auto channels) {
                using T = decltype(sample);
                constexpr int Channels = decltype(channels)::value;
                constexpr int group_size = GROUP<T, Channels> * VECTOR;
                launch(lane,
                       d.b.data ? absdiff_plain<T, Channels, Against::OTHER>
                                : absdiff_plain<T, Channels, Against::VALUE>,
                       grid, d, parts, SM_CEIL_DIV(sm_row_size(shape), group_size));
            });
        });
    launch(lane, absdiff_merge, {1, THREADS}, parts + grid.blocks, parts, int(grid.blocks));
    sm_call_fetch_measurements(call, lane, parts + grid.blocks, sizeof(sm_changes));
}

SM_CUDA_PASS(sm_mark_change, sm_change_mask)
