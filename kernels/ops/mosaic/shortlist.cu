// A block lists a row's best tiles. Each thread keeps the best four of its share. Whatever is
// better than every thread's fourth is among their first three, and that is seldom under 64 tiles.
#include "kernels/ops/mosaic/routines.cuh"
#include "kernels/primitives/reduce.cuh"

namespace {

constexpr int THREADS = 256, KEPT = 4;

__device__ sm_choice prospect(const sm_prospects &p, int row, int tile) {
    const sm_choice choice = sm_choice_of(p.matrix[size_t(row) * p.tile_count + tile], tile);
    const bool is_gone = p.closed[tile] | ((choice >> 32 << 32 | row) > p.ceilings[tile]);
    return is_gone ? SM_NO_CHOICE : choice;
}

__global__ void __launch_bounds__(THREADS)
    mosaic_shortlist(sm_choice *lists, const sm_wish *wishes, sm_prospects prospects) {
    __shared__ unsigned long long bound;
    __shared__ sm_choice found[(KEPT - 1) * THREADS];
    __shared__ int count;
    const sm_wish wish = wishes[blockIdx.x];
    if (threadIdx.x == 0)
        bound = SM_NO_CHOICE, count = 0;
    sm_choice best[KEPT] = {SM_NO_CHOICE, SM_NO_CHOICE, SM_NO_CHOICE, SM_NO_CHOICE};
#pragma unroll 4
    for (int tile = threadIdx.x; tile < prospects.tile_count; tile += THREADS) {
        sm_choice choice = prospect(prospects, wish.row, tile);
        choice = choice < wish.least ? SM_NO_CHOICE : choice;
#pragma unroll
        for (int i = KEPT - 1; i > 0; i--)
            best[i] = min(best[i], max(best[i - 1], choice));
        best[0] = min(best[0], choice);
    }
    const sm_choice last = warp_min(best[KEPT - 1]);
    __syncthreads();
    if (lane_index() == 0)
        atomicMin(&bound, last);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < KEPT - 1; i++)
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
                     const sm_prospects *prospects) {
    launch(lane, mosaic_shortlist, {size_t(count), THREADS}, lists, wishes, *prospects);
}
