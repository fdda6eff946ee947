// Foresees at what cost greedy placement will have used up each tile.
//
// Placing the cheapest pair first gives the one stable matching of cells and tiles, and deferred
// acceptance reaches that in any order. Each cell proposes to its best tile that may still take it;
// a tile holds its cheapest proposals, and whoever it lets go proposes again. A pair that is turned
// down on the way is in no stable matching, and that stays so if more cells join. So the ceilings
// are true even though equal cells propose only once, and long chains of proposals are cut short.
#include "kernels/ops/mosaic/routines.cuh"
#include "kernels/primitives/reduce.cuh"

namespace {

constexpr int THREADS = 256, LONGEST_CHAIN = 256;
static_assert(SM_MOST_FORESEEN <= WARP, "each lane watches one of a tile's places");

using Proposal = unsigned long long; // cost << 32 | row
constexpr Proposal NOBODY = UINT64_MAX;

struct Market {
    const uint32_t *matrix;
    int rows, tiles, uses;
    Proposal *ceilings; // by tile: it turns down whatever is dearer
    Proposal *places;   // `uses` for each tile. They only ever fall
};

// As cost << 32 | tile: the row's best from `least` on that is not known to turn it down.
__device__ uint64_t best_hope(const Market &m, uint32_t row, uint64_t least) {
    const uint32_t *entries = m.matrix + size_t(row) * m.tiles;
    const volatile Proposal *ceilings = m.ceilings;
    uint64_t best = NOBODY;
#pragma unroll 8
    for (int tile = lane_index(); tile < m.tiles; tile += WARP) {
        const uint64_t cost = uint64_t(__ldg(entries + tile) >> 1) << 32, hope = cost | tile;
        const bool is_open = (cost | row) <= ceilings[tile];
        best = is_open && hope >= least ? min(best, hope) : best;
    }
    return warp_min(best);
}

// Returns the proposal that the tile lets go, which may be this one, or NOBODY. Another warp may
// have changed the dearest place meanwhile, so what comes out of that is offered again.
__device__ Proposal propose(const Market &m, int tile, Proposal carried) {
    Proposal *own = m.places + size_t(tile) * m.uses + min(lane_index(), m.uses - 1);
    while (carried != NOBODY) {
        const Proposal held = *static_cast<volatile Proposal *>(own), dearest = warp_max(held);
        if (carried > dearest) {
            if (lane_index() == 0)
                atomicMin(m.ceilings + tile, dearest);
            break;
        }
        const int taker = __ffs(__ballot_sync(ALL_LANES, held == dearest)) - 1;
        if (lane_index() == taker) {
            const Proposal before = atomicMin(own, carried);
            carried = SM_MAX(carried, before);
        }
        carried = __shfl_sync(ALL_LANES, carried, taker);
    }
    return carried;
}

// A warp begins with one row, and goes on with whichever is let go.
__global__ void __launch_bounds__(THREADS) mosaic_find_ceilings(Market m) {
    uint32_t row = uint32_t(thread_index() / WARP);
    uint64_t least = 0;
    for (int step = 0; row < uint32_t(m.rows) && step < LONGEST_CHAIN; step++) {
        const uint64_t hope = best_hope(m, row, least);
        if (hope == NOBODY)
            return;
        const uint32_t tile = uint32_t(hope);
        const Proposal let_go = propose(m, int(tile), hope - tile + row);
        row = uint32_t(let_go);
        least = let_go - row + tile + 1;
    }
}

} // namespace

void find_ceilings(sm_lane *lane, uint64_t *ceilings, const uint32_t *matrix, int rows,
                   int tile_count, int uses) {
    constexpr int USUAL_CHAIN = 32;
    const size_t places = size_t(tile_count) * uses;
    const Market m = {matrix,
                      rows,
                      tile_count,
                      uses,
                      reinterpret_cast<Proposal *>(ceilings),
                      allocate<Proposal>(lane, places)};
    sm_lane_fill(lane, m.places, 0xff, places * sizeof *m.places);
    launch(lane, mosaic_find_ceilings,
           grid_for(size_t(rows) * WARP, THREADS).doing(12.0 * USUAL_CHAIN * rows * tile_count), m);
    sm_lane_free(lane, m.places);
}
