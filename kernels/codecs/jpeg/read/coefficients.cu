// The entropy decoding: one launch brings the pieces into step and counts, and one writes.
#include "kernels/codecs/jpeg/read/stages.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

// The stream, with a copy of its tables in shared memory.
__device__ sm_jpeg_stream with_shared_tables(sm_jpeg_stream s) {
    constexpr int SIZE = sizeof(sm_jpeg_table) / sizeof(uint4);
    static_assert(sizeof(sm_jpeg_table) % sizeof(uint4) == 0);
    __shared__ uint4 copy[2 * SM_JPEG_COMPONENTS * SIZE];
    for (int i = threadIdx.x; i < s.table_count * SIZE; i += PIECES)
        copy[i] = __ldg(reinterpret_cast<const uint4 *>(s.tables) + i);
    s.tables = reinterpret_cast<const sm_jpeg_table *>(copy);
    __syncthreads();
    return s;
}

// A block's pieces: its run-up, and then its group. Each exit is what its entry led to.
struct Pieces {
    sm_jpeg_piece each[PIECES];
    sm_jpeg_state entries[PIECES], exits[PIECES];
    uint8_t stale[PIECES];
    uint32_t listed;
};

// Walks pieces again until each begins as its neighbour ends, which takes at most a round for each.
// After the first rounds few are left, so a list gathers those into the first warps.
__device__ void settle(const sm_jpeg_stream &s, Pieces &p) {
    for (const int own = threadIdx.x;;) {
        __syncthreads();
        const sm_jpeg_state wanted = own > 0 ? p.exits[own - 1] : 0;
        const bool stale = wanted != p.entries[own];
        if (stale) {
            p.entries[own] = wanted;
            p.stale[atomicAdd(&p.listed, 1)] = uint8_t(own);
        }
        const int count = __syncthreads_count(stale);
        if (count == 0)
            return;
        if (own == 0)
            p.listed = 0;
        if (own < count) {
            const int i = p.stale[own];
            sm_jpeg_state state = p.entries[i];
            sm_jpeg_walk(&s, p.each[i], &state, nullptr, nullptr);
            p.exits[i] = state;
        }
    }
}

// Tells the next group how this one ends, and makes the run-up end as the group before does.
__device__ void hand_over(volatile uint32_t *slot, uint32_t group, Pieces &p, int run_up) {
    constexpr uint32_t KNOWN = 1u << 31;
    *slot = p.exits[PIECES - 1] | KNOWN;
    uint32_t state = group > 0 ? 0 : KNOWN;
    while (!state)
        state = slot[-HANDOVERS];
    p.exits[run_up - 1] = state & ~KNOWN;
}

__device__ Prefix<sm_jpeg_counts> sum_counts(sm_jpeg_counts own) {
    const Prefix<uint32_t> blocks = block_prefix(own.blocks), y = block_prefix(own.dc[0]),
                           cb = block_prefix(own.dc[1]), cr = block_prefix(own.dc[2]);
    return {{blocks.before, {y.before, cb.before, cr.before}},
            {blocks.total, {y.total, cb.total, cr.total}}};
}

// The block that finishes last turns the groups' sums into the sums before them.
__device__ void finish_group(const Decoding &d, uint32_t group, uint32_t groups,
                             sm_jpeg_counts sum) {
    if (threadIdx.x == 0) {
        d.group_before[group] = sum;
        __threadfence();
    }
    if (take_turn(&d.turns->finished) + 1 < groups)
        return;
    __threadfence();
    sm_jpeg_counts carried = {};
    for (uint32_t i = threadIdx.x; i - threadIdx.x < groups; i += PIECES) {
        const volatile sm_jpeg_counts *own = d.group_before + min(i, groups - 1);
        const Prefix<sm_jpeg_counts> sums =
            sum_counts({own->blocks, {own->dc[0], own->dc[1], own->dc[2]}});
        if (i < groups)
            d.group_before[i] = sm_jpeg_add(carried, sums.before, 1);
        carried = sm_jpeg_add(carried, sums.total, 1);
    }
}

// The run-up nearly always gives a group's first piece the right entry, and each handover carries a
// correction one group further. A stream that stays out of step for longer than that, as a flat
// picture's can, is declined by the last pass. One more piece, at the end, gets the sum of all.
__global__ void __launch_bounds__(PIECES, 4) jpeg_synchronise(const __grid_constant__ Decoding d) {
    __shared__ Pieces p;
    const uint32_t count = sm_jpeg_piece_count(&d.stream), size = group_size(d.stream);
    const uint32_t group = take_turn(&d.turns->groups), groups = count / size + 1;
    if (group >= groups)
        return;
    const int own = threadIdx.x, run_up = PIECES - size;
    const uint32_t index = group * size + own - run_up;
    const sm_jpeg_stream s = with_shared_tables(d.stream);
    p.each[own] = index < count ? sm_jpeg_piece_at(&s, index) : sm_jpeg_piece{0, 0, 0, true};
    p.entries[own] = ~0u;
    p.exits[own] = 0;
    if (own == 0)
        p.listed = 0;
    for (int i = 0; i <= HANDOVERS; i++) {
        settle(s, p);
        if (own == 0 && i < HANDOVERS)
            hand_over(d.handovers + group * HANDOVERS + i, group, p, run_up);
    }

    sm_jpeg_counts counts = {};
    sm_jpeg_state state = p.entries[own];
    if (own >= run_up)
        sm_jpeg_walk(&s, p.each[own], &state, &counts, nullptr);
    const Prefix<sm_jpeg_counts> sums = sum_counts(counts);
    if (own >= run_up) {
        d.exits[index] = state;
        d.before[index] = sums.before;
    }
    finish_group(d, group, groups, sums.total);
}

__global__ void __launch_bounds__(PIECES, 4)
    jpeg_write_coefficients(const __grid_constant__ Decoding d) {
    const uint32_t count = sm_jpeg_piece_count(&d.stream), index = uint32_t(thread_index());
    if (count == 0 && index == 0)
        *d.declined = true;
    if (index - threadIdx.x >= count)
        return;
    const sm_jpeg_stream s = with_shared_tables(d.stream);
    if (index >= count)
        return;
    const auto before = [&](uint32_t i) {
        return sm_jpeg_add(d.group_before[i / group_size(s)], d.before[i], 1);
    };
    const sm_jpeg_piece piece = sm_jpeg_piece_at(&s, index);
    const sm_jpeg_claim claim = {index > 0 ? d.exits[index - 1] : 0, d.exits[index],
                                 before(piece.first), before(index), before(index + 1)};
    int16_t *coefficients = d.coefficients;
    __builtin_assume(coefficients != nullptr);
    if (!sm_jpeg_write_piece(&s, piece, &claim, coefficients))
        *d.declined = true;
}

} // namespace

void read_coefficients(sm_lane *lane, const Decoding &d) {
    launch(lane, jpeg_synchronise, {d.groups, PIECES}, d);
    launch(lane, jpeg_write_coefficients, grid_for(size_t(d.groups) * group_size(d.stream), PIECES),
           d);
}
