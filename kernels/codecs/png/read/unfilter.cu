// Undoes the filters in place. A byte depends on the pixel to its left and on the two above, so the
// rows advance as a wavefront. A warp takes a band of 32 rows, each of its threads one step behind
// the one above, from which it gets that row by a shuffle. The last row of a band reaches the next
// band through memory, as words that carry their own flag, so that no fence is needed.
#include "kernels/codecs/png/filter.h"
#include "kernels/codecs/png/read/inflate.cuh"

namespace {

constexpr int BATCH = 4; // steps whose words are fetched together, a batch ahead of their use
constexpr uint64_t KNOWN = uint64_t(1) << 32;

// Paeth's predictor gives the other filters too, but for Average, if it is shown zeros.
struct Filter {
    uint32_t left, up, corner; // masks for the three neighbours
    bool average;

    __device__ explicit Filter(int type)
        : left(type == SM_FILTER_NONE || type == SM_FILTER_UP ? 0 : 0xff),
          up(type >= SM_FILTER_UP ? ~0u : 0), corner(type == SM_FILTER_PAETH ? 0xff : 0),
          average(type == SM_FILTER_AVERAGE) {}

    __device__ int predict(int a, int b, int c) const {
        const int to_a = abs(b - c), to_b = abs(a - c), to_c = abs(a + (b - 2 * c));
        const int otherwise = average ? (a + b) >> 1 : to_b <= to_c ? b : c;
        return !average && to_a <= min(to_b, to_c) ? a : otherwise;
    }
};

__device__ int byte_of(const uint32_t *words, int index) {
    return int(__byte_perm(words[index / 4], 0, 0x4440 + index % 4));
}

// One thread's row. A step is a few whole pixels, in whole words.
template <int Pixel> struct Row {
    static constexpr int WORDS = Pixel == 1 ? 1 : Pixel == 2 ? 2 : Pixel % 3 == 0 ? 3 : 4;
    Filter filter;
    int left[Pixel] = {}, corner[Pixel] = {};

    __device__ void step(uint32_t (&words)[WORDS], uint32_t (&above)[WORDS]) {
#pragma unroll
        for (int w = 0; w < WORDS; w++) {
            uint32_t bytes[4];
            above[w] &= filter.up;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int at = 4 * w + i, c = at % Pixel, up = byte_of(above, at);
                bytes[i] = byte_of(words, at) + filter.predict(left[c], up, corner[c]);
                left[c] = int(bytes[i] & filter.left);
                corner[c] = int(up & filter.corner);
            }
            words[w] = __byte_perm(__byte_perm(bytes[0], bytes[1], 0x40),
                                   __byte_perm(bytes[2], bytes[3], 0x40), 0x5410);
        }
    }
};

// A batch of the band above's last row, with a word for each thread.
struct Edge {
    const volatile uint64_t *words; // null for zeros
    int count;

    __device__ uint64_t fetch(int first, int size) const {
        const int index = first + lane_index();
        return words && lane_index() < size && index < count ? words[index] : KNOWN;
    }

    // That band began before this one, so it is running or done.
    __device__ uint32_t await(uint64_t fetched, int first, int size) const {
        while (__any_sync(ALL_LANES, fetched < KNOWN))
            fetched = fetch(first, size);
        return uint32_t(fetched);
    }
};

__device__ bool matches_adler(const Inflation &f) {
    const Progress &p = *f.progress;
    return p.adler ==
           ((f.size + p.weighted) % SM_ADLER_MODULUS << 16 | (1 + p.sum) % SM_ADLER_MODULUS);
}

template <int Pixel>
__global__ void __launch_bounds__(WARP) png_unfilter(Inflation f, Rows rows, uint64_t *declined) {
    constexpr int WORDS = Row<Pixel>::WORDS, STEPS = WORDS == 1 ? 2 * BATCH : BATCH;
    if (f.progress->failed || !matches_adler(f)) {
        *declined = true;
        return;
    }
    const int band = __shfl_sync(ALL_LANES, lane_index() ? 0 : atomicAdd(&f.progress->bands, 1), 0);
    const int y = band * WARP + lane_index(), width = SM_CEIL_DIV(rows.size, 4);
    const int type = y < rows.count ? rows.filters[y] : int(SM_FILTER_NONE);
    if (type >= SM_FILTERS)
        *declined = true;
    const bool follows = __shfl_sync(ALL_LANES, type, 0) >= SM_FILTER_UP && band > 0;
    const bool leads =
        lane_index() == WARP - 1 && y + 1 < rows.count && rows.filters[y + 1] >= SM_FILTER_UP;
    if (!__any_sync(ALL_LANES, type != SM_FILTER_NONE || leads))
        return;

    const Edge edge = {follows ? rows.edges + size_t(band - 1) * width : nullptr, width};
    volatile uint64_t *own_edge = rows.edges + size_t(band) * width;
    auto *data = reinterpret_cast<uint32_t *>(rows.data + min(y, rows.count - 1) * rows.stride);
    const unsigned count = y < rows.count ? width : 0;
    Row<Pixel> row = {Filter(type)};
    uint32_t done[WORDS] = {}, ahead[STEPS * WORDS];
    const auto fetch_own = [&](int first) {
#pragma unroll
        for (int i = 0; i < STEPS * WORDS; i++) {
            const unsigned index = first - lane_index() * WORDS + i;
            ahead[i] = index < count ? data[index] : 0;
        }
    };

    // Before its row begins a thread works on zeros, which leave its state as it must start.
    fetch_own(0);
    uint64_t fetched = edge.fetch(0, STEPS * WORDS);
    for (int first = 0; first < width + (WARP - 1) * WORDS; first += STEPS * WORDS) {
        const uint32_t edge_word = edge.await(fetched, first, STEPS * WORDS);
        uint32_t batch[STEPS * WORDS];
        memcpy(batch, ahead, sizeof batch);
        fetch_own(first + STEPS * WORDS);
        fetched = edge.fetch(first + STEPS * WORDS, STEPS * WORDS);
#pragma unroll
        for (int s = 0; s < STEPS; s++) {
            uint32_t above[WORDS];
#pragma unroll
            for (int w = 0; w < WORDS; w++) {
                const uint32_t from_edge = __shfl_sync(ALL_LANES, edge_word, s * WORDS + w);
                const uint32_t from_warp = __shfl_up_sync(ALL_LANES, done[w], 1);
                above[w] = lane_index() ? from_warp : from_edge;
                done[w] = batch[s * WORDS + w];
            }
            row.step(done, above);
#pragma unroll
            for (int w = 0; w < WORDS; w++) {
                const unsigned index = first + (s - lane_index()) * WORDS + w;
                if (index < count)
                    data[index] = done[w];
                if (index < count && leads)
                    own_edge[index] = KNOWN | done[w];
            }
        }
    }
}

} // namespace

void unfilter_rows(sm_lane *lane, const Inflation &f, const Rows &rows, int pixel,
                   uint64_t *declined) {
    with_constant<1, 2, 3, 4, 6, 8>(pixel, [&](auto size) {
        launch(lane, png_unfilter<decltype(size)::value>,
               {size_t(SM_CEIL_DIV(rows.count, WARP)), WARP, 32.0 * f.size}, f, rows, declined);
    });
}
