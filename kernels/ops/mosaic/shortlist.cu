// A block lists a row's best tiles. Each thread keeps the best three of its share. Whatever is
// better than every thread's third is among the firsts and seconds, and that is some 60 tiles.
#include "kernels/ops/mosaic/routines.cuh"
#include "kernels/primitives/reduce.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void __launch_bounds__(THREADS)
    mosaic_shortlist(sm_choice *lists, const sm_wish *wishes, const uint32_t *matrix,
                     const uint8_t *closed, int tiles) {
    __shared__ unsigned long long bound;
    __shared__ sm_choice found[2 * THREADS];
    __shared__ int count;
    const sm_wish wish = wishes[blockIdx.x];
    const uint32_t *row = matrix + size_t(wish.row) * tiles;
    if (threadIdx.x == 0)
        bound = SM_NO_CHOICE, count = 0;
    sm_choice best[3] = {SM_NO_CHOICE, SM_NO_CHOICE, SM_NO_CHOICE};
#pragma unroll 4
    for (int tile = threadIdx.x; tile < tiles; tile += THREADS) {
        sm_choice choice = sm_choice_of(row[tile], tile);
        choice = closed[tile] || choice < wish.least ? SM_NO_CHOICE : choice;
        best[2] = min(best[2], max(best[1], choice));
        best[1] = min(best[1], max(best[0], choice));
        best[0] = min(best[0], choice);
    }
    best[2] = warp_min(best[2]);
    __syncthreads();
    if (lane_index() == 0)
        atomicMin(&bound, best[2]);
    __syncthreads();
    for (int i = 0; i < 2; i++)
        if (best[i] < bound)
            found[atomicAdd(&count, 1)] = best[i];
    __syncthreads();
    sm_choice *list = lists + size_t(blockIdx.x) * SM_SHORTLIST;
    for (int i = threadIdx.x; i < max(count, int(SM_SHORTLIST)); i += THREADS) {
        int place = i < count ? 0 : i;
        for (int j = 0; i < count && j < count; j++)
            place += found[j] < found[i];
        if (place < SM_SHORTLIST)
            list[place] = i < count ? found[i] : SM_NO_CHOICE;
    }
}

} // namespace

void make_shortlists(sm_lane *lane, sm_choice *lists, const sm_wish *wishes, int count,
                     const uint32_t *matrix, const uint8_t *closed, int tile_count) {
    launch(lane, mosaic_shortlist, {size_t(count), THREADS}, lists, wishes, matrix, closed,
           tile_count);
}
