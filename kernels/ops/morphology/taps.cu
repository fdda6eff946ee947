// The least of a list of taps, with a faster kernel for those that fit in 3x3.
#include <cstdlib>

#include "kernels/ops/morphology/least.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int STRIP = 4; // rows to a thread in the 3x3 kernel
constexpr int BATCH = 256;

// Taps travel as kernel arguments, so there is nothing to upload.
struct Batch {
    int count;
    sm_tap taps[BATCH];
};

// A thread's 16 bytes of a row, flipped, with Lead words on each side for its neighbours.
template <int Lead> struct Row {
    uint32_t words[4 + 2 * Lead];

    template <bool Inside> __device__ static Row load(const sm_pass &p, int x, int y) {
        Row row;
        if constexpr (Inside) {
            const auto own = Vector<uint32_t>::load(word_at<uint8_t>(p.from, x, y));
#pragma unroll
            for (int i = 0; i < 4; i++)
                row.words[Lead + i] = own.samples[i] ^ uint32_t(p.flip);
        }
#pragma unroll
        for (int i = -Lead; i < 4 + Lead; i++)
            if (!Inside || i < 0 || i >= 4)
                row.words[Lead + i] = load_aligned<uint32_t, Inside>(p, x + 4 * i, y);
        return row;
    }

    // Pack `half` of the 16 bytes, or those a pixel to the left (-1) or the right (1).
    __device__ Pack pack(int half, int side, int pixel) const {
        const int bytes = pixel - 4 * (Lead - 1), first = 2 * half + (side < 0 ? 0 : 2 * Lead - 1);
        const unsigned picks = 0x3210 + 0x1111 * (side < 0 ? 4 - bytes : bytes);
        const auto word = [&](int i) {
            return side ? __byte_perm(words[first + i], words[first + i + 1], picks)
                        : words[Lead + 2 * half + i];
        };
        return word(0) | Pack(word(1)) << 32;
    }
};

// Bit 3 * row + column of `cells` is set for each tap. Each source row is loaded and shifted once,
// and serves the three outputs that it touches.
template <class T, int Lead, bool Inside>
__device__ void strip_3x3(const sm_pass &p, unsigned cells, int x, int y) {
    Row<Lead> rows[STRIP + 2];
#pragma unroll
    for (int i = 0; i < STRIP + 2; i++)
        rows[i] = Row<Lead>::template load<Inside>(p, x, y + i - 1);
#pragma unroll
    for (int i = 0; i < STRIP; i++) {
        Vector<Pack> out;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            LeastPack<T> least;
#pragma unroll
            for (int cell = 0; cell < 9; cell++)
                if (cells >> cell & 1)
                    least.fold(rows[i + cell / 3].pack(half, cell % 3 - 1, p.pixel));
            out.samples[half] = least.pack() ^ p.flip;
        }
        if (Inside || y + i < p.to.rows)
            out.store(word_at<uint8_t>(p.to, x, y + i));
    }
}

// With Cells, the pattern is known to the compiler.
template <class T, int Lead, unsigned Cells>
__global__ void __launch_bounds__(THREADS) morphology_3x3(sm_pass p, unsigned cells, int columns) {
    const int start = blockIdx.x % columns * WARP * VECTOR, x = start + lane_index() * VECTOR;
    const int y = (blockIdx.x / columns * (THREADS / WARP) + threadIdx.x / WARP) * STRIP;
    if (holds(p.from, start - PACK, y - 1, WARP * VECTOR + 2 * PACK, STRIP + 2) &&
        start + WARP * VECTOR <= p.to.size && y + STRIP <= p.to.rows)
        strip_3x3<T, Lead, true>(p, Cells ? Cells : cells, x, y);
    else if (x < p.to.size && y < p.to.rows)
        strip_3x3<T, Lead, false>(p, Cells ? Cells : cells, x, y);
}

template <class T> auto kernel_3x3(unsigned cells, int pixel) {
    constexpr unsigned SQUARE = 0777, CROSS = 0272;
    if constexpr (sizeof(T) == 1)
        return cells == SQUARE  ? morphology_3x3<T, 1, SQUARE>
               : cells == CROSS ? morphology_3x3<T, 1, CROSS>
                                : morphology_3x3<T, 1, 0>;
    else
        return pixel <= 4 ? morphology_3x3<T, 1, 0> : morphology_3x3<T, 2, 0>;
}

// A block's warps take consecutive rows, which share most of their taps' bytes.
template <class T>
__global__ void __launch_bounds__(THREADS)
    morphology_taps(sm_pass p, const __grid_constant__ Batch batch, bool keep, int columns) {
    const int x = (blockIdx.x % columns * WARP + threadIdx.x % WARP) * PACK;
    const int y = blockIdx.x / columns * (THREADS / WARP) + threadIdx.x / WARP;
    if (x >= p.to.size || y >= p.to.rows)
        return;
    LeastPack<T> least;
    if (keep)
        least.fold(*reinterpret_cast<const Pack *>(p.to.data + y * p.to.stride + x) ^ p.flip);
#pragma unroll 4
    for (int i = 0; i < batch.count; i++)
        least.fold(load_pack(p, x + batch.taps[i].x * p.pixel, y + batch.taps[i].y));
    store_aligned(p, x, y, least.pack());
}

// The taps as the bits of a 3x3 pattern, or 0 if they don't fit one.
unsigned cells_of(const sm_tap *taps, int count) {
    unsigned cells = 0;
    for (const sm_tap *tap = taps; tap < taps + count; tap++) {
        if (std::abs(tap->x) > 1 || std::abs(tap->y) > 1)
            return 0;
        cells |= 1u << (3 * (tap->y + 1) + tap->x + 1);
    }
    return cells;
}

template <class T>
void run_taps(sm_lane *lane, const sm_pass &p, const sm_tap *taps, int count, bool keep) {
    if (const unsigned cells = cells_of(taps, count); cells && !keep && p.pixel <= PACK) {
        const int columns = SM_CEIL_DIV(p.to.size, WARP * VECTOR);
        launch(lane, kernel_3x3<T>(cells, p.pixel),
               {size_t(columns) * SM_CEIL_DIV(p.to.rows, THREADS / WARP * STRIP), THREADS}, p,
               cells, columns);
        return;
    }
    const int columns = SM_CEIL_DIV(p.to.size, WARP * PACK);
    const Grid grid = {size_t(columns) * SM_CEIL_DIV(p.to.rows, THREADS / WARP), THREADS};
    const double tap_work = double(grid.blocks) * THREADS * PACK;
    const int most = int(SM_CLAMP(lane->most_queued / tap_work, 1, BATCH));
    int done = 0;
    do {
        Batch batch = {SM_MIN(count - done, most)};
        for (int i = 0; i < batch.count; i++)
            batch.taps[i] = taps[done + i];
        launch(lane, morphology_taps<T>, grid.doing(tap_work * batch.count), p, batch,
               keep || done > 0, columns);
        done += batch.count;
    } while (done < count && sm_lane_ok(lane));
}

} // namespace

void cuda_taps(sm_lane *lane, const sm_pass *pass, const sm_tap *taps, int count, bool keep) {
    with_unsigned(pass->sample,
                  [&](auto sample) { run_taps<decltype(sample)>(lane, *pass, taps, count, keep); });
}
