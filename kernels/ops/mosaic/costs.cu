// The costs of tiles for cells, reduced at once to each cell's best or written out as a matrix.
//
// A squared distance is |a|^2 + |b|^2 - 2ab, and the products ab of all pairs are a matrix product
// of bytes, which the tensor cores do exactly. Blocks share out both the cells and the candidates.
#include "kernels/ops/mosaic/routines.cuh"
#include "kernels/primitives/reduce.cuh"
#include "kernels/primitives/tensor.cuh"

namespace {

struct Task {
    sm_matching m;
    const int *cells;
    int rows;
    uint32_t *matrix;   // either this
    sm_choice *choices; // or these
    int row_blocks, slice;

    __device__ int candidates() const {
        return m.tile_count * m.ways;
    }
    __device__ int first_candidate() const {
        return blockIdx.x / row_blocks * slice;
    }
    // Past the last row or candidate, it repeats. A repeat loses every tie.
    __device__ const uint8_t *cell(int row, int size) const {
        row = min(row, rows - 1);
        return m.cells + size_t(cells ? cells[row] : row) * size;
    }
    __device__ int nearest_real(int candidate) const {
        return min(candidate, candidates() - 1);
    }
    // The costs of an even candidate and the next.
    __device__ void write(int row, int candidate, uint32_t first, uint32_t second) const {
        if (row >= rows || candidate >= candidates())
            return;
        uint32_t *to = matrix + size_t(row) * m.tile_count;
        if (m.ways == 2) {
            to[candidate / 2] = sm_better_way(first, second);
            return;
        }
        to[candidate] = first << 1;
        if (candidate + 1 < m.tile_count)
            to[candidate + 1] = second << 1;
    }
    __device__ void offer(int row, uint32_t cost, int candidate) const {
        if (row < rows)
            atomicMin(reinterpret_cast<unsigned long long *>(choices + row),
                      sm_choice(cost) << 32 | uint32_t(candidate) << (2 - m.ways));
    }
};

// A warp keeps 64 cells in its registers and streams the candidates past them, 8 at a time.
constexpr int PRODUCT_THREADS = 128, WARP_ROWS = 64, OWN_ROWS = WARP_ROWS / 8;
constexpr int STRETCH = 512; // candidates, of which a lane sees 128: their index fits beside a cost

template <int Parts> struct Feature { // a lane's quarter of one
    uint4 parts[Parts];

    __device__ static Feature load(const uint8_t *feature) {
        Feature f;
#pragma unroll
        for (int i = 0; i < Parts; i++)
            f.parts[i] = __ldg(reinterpret_cast<const uint4 *>(feature) + 4 * i + lane_index() % 4);
        return f;
    }
    __device__ uint2 half(int i) const {
        return i % 2 ? uint2{parts[i / 2].z, parts[i / 2].w}
                     : uint2{parts[i / 2].x, parts[i / 2].y};
    }
    __device__ uint32_t norm() const {
        uint32_t sum = 0;
#pragma unroll
        for (int i = 0; i < 2 * Parts; i++)
            sum = __dp4a(half(i).x, half(i).x, __dp4a(half(i).y, half(i).y, sum));
        return warp_sum(sum, 4);
    }
};

template <int Parts> struct Candidates {
    Feature<Parts> feature;
    int norms[2];

    __device__ static Candidates load(const Task &t, int first) {
        const int pair = first + lane_index() % 4 * 2;
        return {Feature<Parts>::load(t.m.candidates +
                                     size_t(t.nearest_real(first + lane_index() / 4)) * 64 * Parts),
                {int(__ldg(t.m.norms + t.nearest_real(pair))),
                 int(__ldg(t.m.norms + t.nearest_real(pair + 1)))}};
    }
};

template <int Parts, bool Nearest>
__global__ void __launch_bounds__(PRODUCT_THREADS, 2) mosaic_costs_by_products(Task t) {
    const int top = (blockIdx.x % t.row_blocks * PRODUCT_THREADS + threadIdx.x) / WARP * WARP_ROWS;
    if (top >= t.rows)
        return;
    const int row = top + lane_index() / 4, pair = lane_index() % 4 * 2;
    const int end = min(t.first_candidate() + t.slice, t.candidates());
    Feature<Parts> cells[OWN_ROWS];
    int norms[OWN_ROWS], least[OWN_ROWS], best[OWN_ROWS] = {};
#pragma unroll
    for (int i = 0; i < OWN_ROWS; i++) {
        cells[i] = Feature<Parts>::load(t.cell(row + 8 * i, 64 * Parts));
        norms[i] = Nearest ? 0 : int(cells[i].norm());
        least[i] = INT32_MAX;
    }
    auto next = Candidates<Parts>::load(t, t.first_candidate());
    for (int base = t.first_candidate(); base < end; base += STRETCH) {
        int keys[OWN_ROWS]; // (|b|^2 - 2ab) * 128 + index
#pragma unroll
        for (int &key : keys)
            key = INT32_MAX;
#pragma unroll 2
        for (int step = 0; step < min(STRETCH, end - base); step += 8) {
            const auto now = next;
            next = Candidates<Parts>::load(t, base + step + 8);
            int sums[OWN_ROWS / 2][4] = {};
#pragma unroll
            for (int k = 0; k < 2 * Parts; k++)
#pragma unroll
                for (int i = 0; i < OWN_ROWS / 2; i++)
                    multiply_add(sums[i], cells[2 * i].half(k), cells[2 * i + 1].half(k),
                                 now.feature.half(k));
            const uint32_t even = now.norms[0] * 128 + step / 4,
                           odd = now.norms[1] * 128 + step / 4 + 1;
#pragma unroll
            for (int i = 0; i < OWN_ROWS; i++) {
                const uint32_t first = sums[i / 2][i % 2 * 2], second = sums[i / 2][i % 2 * 2 + 1];
                if (Nearest)
                    keys[i] = min(keys[i], min(int(even - 256 * first), int(odd - 256 * second)));
                else
                    t.write(row + 8 * i, base + step + pair, norms[i] + now.norms[0] - 2 * first,
                            norms[i] + now.norms[1] - 2 * second);
            }
        }
#pragma unroll
        for (int i = 0; Nearest && i < OWN_ROWS; i++) {
            if (keys[i] >> 7 < least[i]) {
                least[i] = keys[i] >> 7;
                best[i] = base + (keys[i] & 126) * 4 + pair + (keys[i] & 1);
            }
        }
    }
#pragma unroll
    for (int i = 0; Nearest && i < OWN_ROWS; i++)
        t.offer(row + 8 * i, least[i] + cells[i].norm(), best[i]);
}

// `euclidean` is no product. A block holds 64 cells and 64 candidates in shared memory, and a
// thread takes 4 by 4 of their pairs.
constexpr int SIDE = 64, ROOT_THREADS = 256;

template <bool Nearest>
__global__ void __launch_bounds__(ROOT_THREADS) mosaic_costs_by_roots(Task t) {
    alignas(16) __shared__ uint32_t cells[SIDE][SIDE + 4], tiles[SIDE][SIDE + 4]; // by patch
    const int patches = t.m.cuts * t.m.cuts, size = sm_feature_size(SM_EUCLIDEAN, t.m.cuts);
    const int top = blockIdx.x % t.row_blocks * SIDE, y = threadIdx.x / 16 * 4,
              x = threadIdx.x % 16 * 4;
    for (int i = threadIdx.x; i < SIDE * patches; i += ROOT_THREADS)
        cells[i % patches][i / patches] =
            reinterpret_cast<const uint32_t *>(t.cell(top + i / patches, size))[i % patches];
    sm_choice best[4] = {SM_NO_CHOICE, SM_NO_CHOICE, SM_NO_CHOICE, SM_NO_CHOICE};
    for (int base = t.first_candidate(); base < min(t.first_candidate() + t.slice, t.candidates());
         base += SIDE) {
        __syncthreads();
        for (int i = threadIdx.x; i < SIDE * patches; i += ROOT_THREADS)
            tiles[i % patches][i / patches] = reinterpret_cast<const uint32_t *>(
                t.m.candidates + size_t(t.nearest_real(base + i / patches)) * size)[i % patches];
        __syncthreads();
        uint32_t costs[4][4] = {};
        for (int patch = 0; patch < patches; patch++) {
#pragma unroll
            for (int i = 0; i < 16; i++)
                costs[i / 4][i % 4] +=
                    biased_distance(cells[patch][y + i / 4], tiles[patch][x + i % 4]) - ROOT_BIAS;
        }
#pragma unroll
        for (int i = 0; i < 16; i++) {
            const uint32_t *own = &costs[i / 4][i % 4];
            if (Nearest)
                best[i / 4] = min(best[i / 4], sm_choice(*own) << 32 | uint32_t(base + x + i % 4));
            else if (i % 2 == 0)
                t.write(top + y + i / 4, base + x + i % 4, own[0], own[1]);
        }
    }
#pragma unroll
    for (int i = 0; Nearest && i < 4; i++)
        t.offer(top + y + i, sm_cost_of(best[i]), int(uint32_t(best[i])));
}

// A pair's share of the work, as sm_lane_pace counts it.
double pair_work(const Task &t) {
    const int size = sm_feature_size(t.m.metric, t.m.cuts);
    return (t.m.metric == SM_EUCLIDEAN ? size / 2.0 : size / 64.0) + (t.matrix ? 4 : 0);
}

template <bool Nearest> void compare_rows(sm_lane *lane, Task t) {
    constexpr int WAVES = 24; // blocks for each multiprocessor, so that the last ones matter little
    const bool roots = t.m.metric == SM_EUCLIDEAN;
    const int candidates = t.m.tile_count * t.m.ways;
    t.row_blocks = SM_CEIL_DIV(t.rows, (roots ? SIDE : PRODUCT_THREADS / WARP * WARP_ROWS));
    const int slices = SM_CEIL_DIV(WAVES * lane->device->processors, t.row_blocks);
    t.slice = SM_ROUND_UP(SM_CEIL_DIV(candidates, slices), 2 * SIDE);
    const Grid grid = Grid{size_t(t.row_blocks) * SM_CEIL_DIV(candidates, t.slice),
                           roots ? ROOT_THREADS : PRODUCT_THREADS}
                          .doing(pair_work(t) * t.rows * candidates);
    if (roots)
        return launch(lane, mosaic_costs_by_roots<Nearest>, grid, t);
    with_constant<1, 2, 3>(sm_feature_size(t.m.metric, t.m.cuts) / 64, [&](auto parts) {
        launch(lane, mosaic_costs_by_products<decltype(parts)::value, Nearest>, grid, t);
    });
}

template <bool Nearest> void compare(sm_lane *lane, const Task &whole) {
    const int tiles = whole.m.tile_count, size = sm_feature_size(whole.m.metric, whole.m.cuts);
    in_pieces(lane, whole.rows, pair_work(whole) * tiles * whole.m.ways, [&](int first, int count) {
        Task t = whole;
        t.rows = count;
        if (t.cells)
            t.cells += first;
        else
            t.m.cells += size_t(first) * size;
        if (Nearest)
            t.choices += first;
        else
            t.matrix += size_t(first) * tiles;
        compare_rows<Nearest>(lane, t);
    });
}

} // namespace

void find_nearest(sm_lane *lane, sm_choice *choices, const sm_matching *m) {
    sm_lane_fill(lane, choices, 0xff, m->cell_count * sizeof *choices);
    if (sm_is_pruned(m->metric, m->cuts))
        return find_nearest_by_bounds(lane, choices, m);
    compare<true>(lane, {*m, nullptr, m->cell_count, nullptr, choices, 0, 0});
}

void tabulate_costs(sm_lane *lane, uint32_t *matrix, const int *cells, int count,
                    const sm_matching *m) {
    compare<false>(lane, {*m, cells, count, matrix, nullptr, 0, 0});
}
