// The auction's rounds. While there are many bidders, a round is two launches: one that bids, and
// one block that settles. Most rounds have only a few, and then that block goes on by itself.
#include "kernels/ops/mosaic/auction.h"
#include "kernels/ops/mosaic/routines.cuh"
#include "kernels/primitives/reduce.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

constexpr int BID_THREADS = 256, SETTLE_THREADS = 512;
constexpr int LAUNCHED_ROUNDS = 8, LONE_ROUNDS = 1024; // between two looks from the host
constexpr int LAUNCHED_BIDS = 1 << 20; // at most, in those rounds: one block settles them all
constexpr int LONE_ENTRIES = 32768;    // of the matrix, in a round

// All the cells of a flat picture can want one tile, whose bids one thread must settle or evict. It
// does so many in a launch, so that deadlines are kept.
constexpr int MOST_SETTLED = 4096, MOST_EVICTED = 16384;

__device__ sm_offer merge_lanes(sm_offer offer, int lanes) {
    return warp_reduce(
        offer, [](sm_offer a, sm_offer b) { return sm_merge_offers(a, b); }, lanes);
}

// The block bids for the bidders from `first` on, each with `team` warps: a power of two.
__device__ void bid_in_teams(const sm_auction &a, int first, int count, int team) {
    __shared__ sm_offer offers[WARP];
    const int warp = threadIdx.x / WARP, own = first + warp / team;
    if (own < count) {
        const sm_offer offer = merge_lanes(
            sm_best_offer(&a, a.bidders[own], threadIdx.x % (team * WARP), team * WARP), WARP);
        if (lane_index() == 0)
            offers[warp] = offer;
    }
    __syncthreads();
    const int bidder = first + lane_index() / team;
    const bool real = lane_index() < int(blockDim.x / WARP) && bidder < count;
    if (warp == 0) {
        const sm_offer offer = merge_lanes(real ? offers[lane_index()] : sm_no_offer(), team);
        if (real && lane_index() % team == 0) {
            a.bids[bidder] = sm_bid_for(&a, a.bidders[bidder], offer);
            a.before[bidder] = atomicExch(a.latest + offer.tile, bidder);
        }
    }
    __syncthreads();
}

__global__ void __launch_bounds__(BID_THREADS) mosaic_bid(sm_auction a) {
    const int count = a.standing->unsettled ? 0 : a.standing->bidders;
    for (int first = blockIdx.x; first < count; first += gridDim.x)
        bid_in_teams(a, first, count, BID_THREADS / WARP);
}

// The first to have bid for a tile settles all of its bids. The losers are the next round's
// bidders.
__device__ void settle_round(const sm_auction &a, sm_standing &s) {
    __shared__ int losers;
    if (threadIdx.x == 0)
        losers = s.losers;
    __syncthreads();
    int left = MOST_SETTLED;
    for (int i = threadIdx.x; i < s.bidders && left > 0; i += SETTLE_THREADS) {
        if (a.before[i] >= 0)
            continue;
        const int tile = a.bids[i].tile;
        int at = atomicExch(a.latest + tile, -1);
        for (; at >= 0 && left > 0; at = a.before[at], left--)
            if (const int loser = sm_settle_bid(&a, a.bids[at]); loser >= 0)
                a.bidders[atomicAdd(&losers, 1)] = loser;
        if (at >= 0)
            a.latest[tile] = at;
    }
    s.unsettled = __syncthreads_or(left == 0);
    s.losers = s.unsettled ? losers : 0;
    s.bidders = s.unsettled ? s.bidders : losers;
    s.rounds += !s.unsettled;
}

// `audit` asks for the standing's total, once all have a place.
__global__ void __launch_bounds__(SETTLE_THREADS, 1) mosaic_settle(sm_auction a, bool audit) {
    constexpr int WARPS = SETTLE_THREADS / WARP;
    const int few = SM_CLAMP(LONE_ENTRIES / a.tiles, 1, WARPS);
    sm_standing s = {a.standing->bidders, 0, a.standing->rounds, 0, false, a.standing->losers};
    for (int round = 0; s.bidders > 0; round++) {
        settle_round(a, s);
        if (s.unsettled || s.bidders == 0 || s.bidders > few || round == LONE_ROUNDS)
            break;
        bid_in_teams(a, 0, s.bidders, WARPS >> (32 - __clz(s.bidders - 1)));
    }
    const int team = a.uses > MOST_SETTLED ? WARP : 1;
    for (int tile = threadIdx.x / team; audit && s.bidders == 0 && tile < a.tiles;
         tile += SETTLE_THREADS / team)
        sm_audit_tile(&a, tile, threadIdx.x % team, team, &s);
    s.overpriced = __syncthreads_or(s.overpriced);
    s.total = block_prefix(s.total).total;
    if (threadIdx.x == 0)
        *a.standing = s;
}

__global__ void mosaic_reopen(sm_auction a, bool everyone) {
    const int i = int(thread_index());
    if (everyone && i == 0)
        a.standing->bidders = a.cells;
    if (everyone && i < a.cells)
        a.bidders[i] = i;
    if (everyone && i < a.tiles)
        a.held[i] = 0;
    for (int cell, left = MOST_EVICTED; i < a.tiles && left > 0 && (cell = sm_evict(&a, i)) >= 0;
         left--)
        a.bidders[atomicAdd(&a.standing->bidders, 1)] = cell;
}

} // namespace

void reopen_auction(sm_lane *lane, const sm_auction *a, bool everyone) {
    const Grid grid = grid_for(SM_MAX(a->cells, a->tiles));
    launch(lane, mosaic_reopen, grid, *a, everyone);
    for (int done = MOST_EVICTED; !everyone && done < a->uses; done += MOST_EVICTED)
        launch(lane, mosaic_reopen, grid.doing(lane->most_queued), *a, false);
}

void run_auction(sm_lane *lane, const sm_auction *a) {
    const size_t blocks = SM_MIN(a->cells, 8 * lane->device->processors);
    const int rounds = SM_CLAMP(LAUNCHED_BIDS / a->cells, 1, LAUNCHED_ROUNDS);
    for (int round = 1; round <= rounds; round++) {
        launch(lane, mosaic_bid, {blocks, BID_THREADS}, *a);
        launch(lane, mosaic_settle, {1, SETTLE_THREADS}, *a, round == rounds);
    }
}
