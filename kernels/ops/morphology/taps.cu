// The least of a list of taps, with a faster kernel for those that fit in 3x3.
#include <cstdlib>

#include "kernels/ops/morphology/least.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int STRIP = 8; // rows to a thread in the 3x3 kernel
constexpr int BATCH = 256;

// Taps travel as kernel arguments, so there is nothing to upload.
struct Batch {
    int count;
    sm_tap taps[BATCH];
};

// Bit 3 * row + column of `cells` is set for each tap. Each source row is loaded and shifted once,
// and serves the three outputs that it touches.
template <class T, bool Inside>
__device__ void strip_3x3(const sm_pass &p, unsigned cells, int x, int y) {
    Pack rows[STRIP + 2][3];
#pragma unroll
    for (int i = 0; i < STRIP + 2; i++)
#pragma unroll
        for (int side = 0; side < 3; side++)
            rows[i][side] = load_aligned<Pack, Inside>(p, x + (side - 1) * PACK, y + i - 1);
#pragma unroll
    for (Pack *row : rows) {
        row[0] = join(row[0], row[1], PACK - p.pixel);
        row[2] = p.pixel == PACK ? row[2] : join(row[1], row[2], p.pixel);
    }
    LeastPack<T> least[STRIP];
#pragma unroll
    for (int cell = 0; cell < 9; cell++)
        if (cells >> cell & 1)
#pragma unroll
            for (int i = 0; i < STRIP; i++)
                least[i].fold(rows[i + cell / 3][cell % 3]);
#pragma unroll
    for (int i = 0; i < STRIP; i++)
        store_aligned(p, x, y + i, least[i].pack());
}

template <class T>
__global__ void __launch_bounds__(THREADS) morphology_3x3(sm_pass p, unsigned cells, int columns) {
    const int start = (blockIdx.x % columns * THREADS + threadIdx.x / WARP * WARP) * PACK;
    const int x = start + threadIdx.x % WARP * PACK, y = blockIdx.x / columns * STRIP;
    if (start > 0 && start + (WARP + 1) * PACK <= p.from.size && y > 0 && y + STRIP < p.from.rows)
        strip_3x3<T, true>(p, cells, x, y);
    else if (x < p.to.size)
        strip_3x3<T, false>(p, cells, x, y);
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
        const int columns = SM_CEIL_DIV(p.to.size, THREADS * PACK);
        launch(lane, morphology_3x3<T>, {size_t(columns) * SM_CEIL_DIV(p.to.rows, STRIP), THREADS},
               p, cells, columns);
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
