// A block multiplies 128 descriptors with a slice of the other picture's, and each thread keeps the
// nearest two for 8 of them. A second launch joins the slices and applies the ratio test.
#include "kernels/ops/keypoints/neighbours.h"
#include "kernels/primitives/reduce.cuh"

namespace {

constexpr int SIDE = 128, DEPTH = 32, THREADS = 256, OWN = 8;
constexpr float LIFT = 1.5f; // makes a score positive, so that its bits are in its order

struct Two { // score << 32 | index
    uint64_t best = ~0ull, second = ~0ull;

    __device__ void add(uint64_t key) {
        second = min(second, max(best, key));
        best = min(best, key);
    }
};

__global__ void match_find_norms(float *norms, sm_features f) {
    const size_t i = thread_index() / WARP;
    if (i >= size_t(f.count))
        return;
    float sum = 0;
    for (int k = lane_index(); k < f.length; k += WARP)
        sum += f.descriptors[i * f.length + k] * f.descriptors[i * f.length + k];
    if (sum = warp_sum(sum); lane_index() == 0)
        norms[i] = sum + LIFT;
}

using Tile = float[DEPTH][SIDE];

// Lanes take neighbouring descriptors, so that their stores fall in different banks.
__device__ void load_tile(Tile &tile, const sm_features &f, int first, int depth) {
    const int i = threadIdx.x % SIDE, part = threadIdx.x / SIDE * (DEPTH / 2);
    const auto *from = reinterpret_cast<const float4 *>(
        f.descriptors + size_t(min(first + i, f.count - 1)) * f.length + depth + part);
#pragma unroll
    for (int k = 0; k < DEPTH / 2; k += 4) {
        const float4 four = __ldg(from + k / 4);
        tile[part + k][i] = four.x, tile[part + k + 1][i] = four.y;
        tile[part + k + 2][i] = four.z, tile[part + k + 3][i] = four.w;
    }
}

// A thread's eight are two fours, half a tile apart.
__device__ int place(int thread, int i) {
    return thread * 4 + i % 4 + i / 4 * (SIDE / 2);
}

__global__ void __launch_bounds__(THREADS, 2)
    match_search(Two *partial, sm_features from, sm_features to, const float *norms, int slices,
                 int slice) {
    alignas(16) __shared__ Tile queries, candidates;
    const int top = blockIdx.x / slices * SIDE, first = blockIdx.x % slices * slice;
    const int y = threadIdx.x / 16, x = threadIdx.x % 16;
    Two found[OWN];
    for (int base = first; base < min(first + slice, to.count); base += SIDE) {
        float sums[OWN][OWN] = {};
        for (int depth = 0; depth < to.length; depth += DEPTH) {
            __syncthreads();
            load_tile(queries, from, top, depth);
            load_tile(candidates, to, base, depth);
            __syncthreads();
#pragma unroll 4
            for (int k = 0; k < DEPTH; k++)
#pragma unroll
                for (int i = 0; i < OWN * OWN; i++)
                    sums[i / OWN][i % OWN] =
                        fmaf(queries[k][place(y, i / OWN)], candidates[k][place(x, i % OWN)],
                             sums[i / OWN][i % OWN]);
        }
#pragma unroll
        for (int j = 0; j < OWN; j++) {
            const int index = base + place(x, j);
            const float norm = index < to.count ? __ldg(norms + index) : INFINITY;
#pragma unroll
            for (int i = 0; i < OWN; i++) {
                // Indices only rise, so one that merely ties is never the better.
                const uint32_t score = __float_as_uint(fmaf(-2, sums[i][j], norm));
                const bool best = score < uint32_t(found[i].best >> 32),
                           second = score < uint32_t(found[i].second >> 32);
                const uint64_t key = uint64_t(score) << 32 | uint32_t(index);
                found[i].second = best ? found[i].best : second ? key : found[i].second;
                found[i].best = best ? key : found[i].best;
            }
        }
    }
#pragma unroll
    for (int i = 0; i < OWN; i++) {
        found[i] = warp_reduce(
            found[i],
            [](Two own, Two other) {
                own.add(other.best);
                own.add(other.second);
                return own;
            },
            16);
        if (x == 0 && top + place(y, i) < from.count)
            partial[size_t(blockIdx.x % slices) * from.count + top + place(y, i)] = found[i];
    }
}

__global__ void match_judge(sm_neighbour *neighbours, const Two *partial, sm_features from,
                            sm_features to, int slices, float ratio) {
    const size_t i = thread_index();
    if (i >= size_t(from.count))
        return;
    Two two;
    for (size_t slice = 0; slice < size_t(slices); slice++) {
        two.add(partial[slice * from.count + i].best);
        two.add(partial[slice * from.count + i].second);
    }
    const auto distance = [&](uint64_t key) {
        return sm_descriptor_distance(from.descriptors + i * to.length,
                                      to.descriptors + size_t(uint32_t(key)) * to.length,
                                      to.length);
    };
    neighbours[i] =
        sm_judge(int(uint32_t(two.best)), distance(two.best), distance(two.second), ratio);
}

void search_all(sm_lane *lane, sm_neighbour *neighbours, const sm_features &from,
                const sm_features &to, const float *norms, float ratio, double work) {
    const int row_blocks = SM_CEIL_DIV(from.count, SIDE);
    const int wanted = SM_CLAMP(8 * lane->device->processors / row_blocks, 1, int(SM_MOST_SLICES));
    const int slice = SM_ROUND_UP(SM_CEIL_DIV(to.count, wanted), SIDE),
              slices = SM_CEIL_DIV(to.count, slice);
    Two *partial = allocate<Two>(lane, size_t(slices) * from.count);
    launch(lane, match_search, {size_t(row_blocks) * slices, THREADS, work}, partial, from, to,
           norms, slices, slice);
    launch(lane, match_judge, grid_for(from.count, 64), neighbours, partial, from, to, slices,
           ratio);
    sm_lane_free(lane, partial);
}

} // namespace

void sm_find_neighbours_cuda(sm_lane *lane, sm_neighbour *neighbours, const sm_features *from,
                             const sm_features *to, float ratio) {
    const double each = to->count * (to->length / 4.0);
    float *norms = allocate<float>(lane, to->count);
    launch(lane, match_find_norms, grid_for(size_t(to->count) * WARP), norms, *to);
    in_pieces(lane, from->count, each, [&](int first, int count) {
        sm_features part = *from;
        part.count = count;
        part.descriptors += size_t(first) * from->length;
        search_all(lane, neighbours + first, part, *to, norms, ratio, each * count);
    });
}
