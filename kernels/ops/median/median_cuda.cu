// Medians of 3 and 5 in bytes share their sorting. A thread goes down four columns, and sorts each
// row of their windows once. Two outputs have all but one row in common; those rows are merged once
// for both.
#include "kernels/ops/median/median.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_median_of_9, sm_median)
SM_CUDA_PASS(sm_median_of_25, sm_median)
SM_CUDA_PASS(sm_slide_median, sm_median)

namespace {

constexpr int THREADS = 128, STRIP = 32;

// The hardware compares 16-bit halves but not bytes. The order of the halves is that of their high
// bytes, whatever the low ones hold, so a word has four samples in two such registers.
struct Four {
    uint32_t even, odd;

    __device__ uint32_t word() const {
        return __byte_perm(even, odd, 0x7351);
    }
};

__device__ Four lesser(Four a, Four b) {
    return {__vminu2(a.even, b.even), __vminu2(a.odd, b.odd)};
}

__device__ Four greater(Four a, Four b) {
    return {__vmaxu2(a.even, b.even), __vmaxu2(a.odd, b.odd)};
}

template <int Count> struct List {
    Four at[Count];

    template <int First, int Step, int Taken> __device__ List<Taken> part() const {
        List<Taken> some;
#pragma unroll
        for (int i = 0; i < Taken; i++)
            some.at[i] = at[First + i * Step];
        return some;
    }
};

// Batcher's odd-even merge. The compiler drops the steps toward ranks that are never read. Lists
// go by value, since GCC 12 at -O1 loses the reads through a reference.
template <int A, int B> __device__ List<A + B> merged(List<A> a, List<B> b) {
    if constexpr (A < B) {
        return merged(b, a);
    } else if constexpr (A == 1) {
        return {{lesser(a.at[0], b.at[0]), greater(a.at[0], b.at[0])}};
    } else {
        constexpr int EVENS = (A + 1) / 2 + (B + 1) / 2, ODDS = A + B - EVENS;
        const List<EVENS> evens =
            merged(a.template part<0, 2, (A + 1) / 2>(), b.template part<0, 2, (B + 1) / 2>());
        List<ODDS> odds;
        if constexpr (B == 1)
            odds = a.template part<1, 2, A / 2>();
        else
            odds = merged(a.template part<1, 2, A / 2>(), b.template part<1, 2, B / 2>());
        List<A + B> all = {{evens.at[0]}};
        all.at[A + B - 1] = EVENS > ODDS ? evens.at[EVENS - 1] : odds.at[ODDS - 1];
#pragma unroll
        for (int i = 0; i < SM_MIN(ODDS, EVENS - 1); i++) {
            all.at[2 * i + 1] = lesser(odds.at[i], evens.at[i + 1]);
            all.at[2 * i + 2] = greater(odds.at[i], evens.at[i + 1]);
        }
        return all;
    }
}

template <int Count> __device__ List<Count> sorted(List<Count> list) {
    if constexpr (Count == 1)
        return list;
    else
        return merged(sorted(list.template part<0, 1, Count / 2>()),
                      sorted(list.template part<Count / 2, 1, Count - Count / 2>()));
}

// The lower half of a window takes its first few from one list, and the rest from the other.
template <int Size> __device__ uint32_t median_of(List<Size *(Size - 1)> common, List<Size> row) {
    constexpr int MIDDLE = Size * Size / 2;
    Four median = common.at[MIDDLE];
#pragma unroll
    for (int i = 0; i < Size; i++)
        median = lesser(median, greater(row.at[i], common.at[MIDDLE - 1 - i]));
    return median.word();
}

// The aligned words of a row that four windows reach.
template <int Size, int Channels> struct Row {
    static constexpr int REACH = Size / 2 * Channels, LEAD = SM_CEIL_DIV(REACH, 4);
    uint32_t words[2 * LEAD + 1];

    __device__ static bool is_inside(const sm_image &from, int x) {
        return x >= 4 * LEAD && x + 4 * LEAD + 4 <= from.shape.width * Channels;
    }

    template <bool Inside> __device__ static Row load(const sm_image &from, int x, int y) {
        const uint8_t *row = sm_nearest_row(&from, y);
        Row r = {};
#pragma unroll
        for (int i = 0; Inside && i <= 2 * LEAD; i++)
            r.words[i] = __ldg(reinterpret_cast<const uint32_t *>(row + x) + i - LEAD);
#pragma unroll
        for (int i = 4 * LEAD - REACH; !Inside && i < 4 * LEAD + 4 + REACH; i++) {
            const int at = x + i - 4 * LEAD, channel = (at + REACH) % Channels;
            const int nearest = SM_CLAMP(at, channel, (from.shape.width - 1) * Channels + channel);
            r.words[i / 4] |= uint32_t(__ldg(row + nearest)) << 8 * (i % 4);
        }
        return r;
    }

    __device__ List<Size> in_order() const {
        List<Size> taps;
#pragma unroll
        for (int i = 0; i < Size; i++) {
            const int at = 4 * LEAD - REACH + i * Channels;
            const uint32_t word =
                at % 4 ? __funnelshift_r(words[at / 4], words[at / 4 + 1], 8 * at) : words[at / 4];
            taps.at[i] = {word << 8, word};
        }
        return sorted(taps);
    }
};

// Each turn takes in two rows and gives out two, while the next two are on their way.
template <int Size, int Channels, bool Inside>
__device__ void select_strip(const sm_median &m, int x, int top) {
    constexpr int REACH = Size / 2;
    const auto load = [&](int y) {
        return Row<Size, Channels>::template load<Inside>(m.from, x, y);
    };
    const auto store = [&](int y, uint32_t word) {
        if (y < m.to.shape.height)
            *reinterpret_cast<uint32_t *>(sm_row(&m.to, y) + x) = word;
    };
    List<Size> rows[Size + 1];
#pragma unroll
    for (int i = 0; i < Size - 1; i++)
        rows[i] = load(top - REACH + i).in_order();
    Row<Size, Channels> next[] = {load(top + REACH), load(top + REACH + 1)};
    [[maybe_unused]] List<2 * Size> upper;
    if constexpr (Size == 5)
        upper = merged(rows[1], rows[2]);
#pragma unroll(Inside ? 4 : 1)
    for (int y = top; y < top + STRIP; y += 2) {
        const Row<Size, Channels> now[] = {next[0], next[1]};
        next[0] = load(y + REACH + 2), next[1] = load(y + REACH + 3);
        rows[Size - 1] = now[0].in_order(), rows[Size] = now[1].in_order();
        const List<2 *Size> lower = merged(rows[Size - 2], rows[Size - 1]);
        List<Size *(Size - 1)> common;
        if constexpr (Size == 5)
            common = merged(upper, lower), upper = lower;
        else
            common = lower;
        store(y, median_of<Size>(common, rows[0]));
        store(y + 1, median_of<Size>(common, rows[Size]));
#pragma unroll
        for (int i = 0; i < Size - 1; i++)
            rows[i] = rows[i + 2];
    }
}

template <int Size, int Channels>
__global__ void __launch_bounds__(THREADS)
    median_select_bytes(const __grid_constant__ sm_median m, int across, int first_strip) {
    const int x = (blockIdx.x % across * THREADS + threadIdx.x) * 4,
              top = (first_strip + blockIdx.x / across) * STRIP;
    if (!__any_sync(ALL_LANES, !Row<Size, Channels>::is_inside(m.from, x)))
        select_strip<Size, Channels, true>(m, x, top);
    else if (x < m.to.shape.width * Channels)
        select_strip<Size, Channels, false>(m, x, top);
}

} // namespace

void sm_select_bytes_cuda(sm_lane *lane, const sm_median *m, double sample_work) {
    const sm_shape shape = m->to.shape;
    const int across = SM_CEIL_DIV(sm_row_size(shape), 4 * THREADS);
    const double work = sample_work * sm_row_size(shape) * STRIP;
    with_constant<1, 2, 3, 4>(shape.channels, [&](auto constant) {
        constexpr int Channels = decltype(constant)::value;
        in_pieces(lane, SM_CEIL_DIV(shape.height, STRIP), work, [&](int first, int count) {
            launch(lane,
                   m->size == 3 ? median_select_bytes<3, Channels>
                                : median_select_bytes<5, Channels>,
                   {size_t(across) * count, THREADS, work * count}, *m, across, first);
        });
    });
}
