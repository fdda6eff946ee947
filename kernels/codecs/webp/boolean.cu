// VP8's arithmetic coder, in parallel.
//
// Its output is a sum: each symbol that is 1 adds a number of 8 bits, at a place that the earlier
// symbols have shifted along. All that they leave behind besides is the range, which has 128
// values. So a piece of the symbols is a map from each range to a range and a shift, and maps
// compose. One launch makes the maps; one chains them and adds up each piece; one carries.
#include "kernels/codecs/webp/stages.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

constexpr int RANGES = 128, PIECE = 512, GROUP = 64; // pieces to a block

// The range, from 128 to 255 | the shift << 8.
using State = uint32_t;

struct Partition {
    const Symbol *symbols;
    uint32_t count, pieces, digits;
    State (*maps)[RANGES];
    uint32_t *size;

    // These begin as zeros.
    uint32_t *turns;
    uint64_t *exits; // of each group, as a State
    uint32_t *sums;  // for each digit of 16 bits
};

struct Coder {
    uint32_t range, shift;

    // Returns what the symbol adds, at the place before it.
    __device__ uint32_t put(uint32_t symbol) {
        const uint32_t split = 1 + ((range - 1) * (symbol & 255) >> 8);
        range = symbol & 256 ? range - split : split;
        const int lost = __clz(range) - 24;
        range <<= lost;
        shift += lost;
        return symbol & 256 ? split : 0;
    }
};

template <class Take> __device__ void each_symbol(const Partition &p, uint32_t piece, Take take) {
    const uint32_t first = piece * PIECE, count = min(p.count - first, PIECE);
    const auto *from = reinterpret_cast<const uint4 *>(p.symbols + first);
#pragma unroll 2
    for (uint32_t i = 0; i < count / 8; i++) {
        const uint4 eight = __ldg(from + i);
        const uint32_t pairs[] = {eight.x, eight.y, eight.z, eight.w};
#pragma unroll
        for (int j = 0; j < 8; j++)
            take(pairs[j / 2] >> j % 2 * 16);
    }
    for (uint32_t i = count / 8 * 8; i < count; i++)
        take(p.symbols[first + i]);
}

__global__ void __launch_bounds__(RANGES) webp_map_ranges(const __grid_constant__ Partition p) {
    Coder coder = {RANGES + threadIdx.x, 0};
    each_symbol(p, blockIdx.x, [&](uint32_t symbol) { coder.put(symbol); });
    p.maps[blockIdx.x][threadIdx.x] = coder.range | coder.shift << 8;
}

// All that is added from any symbol on is less than the range there, so no sum reaches 2^24.
__device__ void add_piece(const Partition &p, uint32_t piece, uint64_t entry) {
    Coder coder = {uint32_t(entry & 255), uint32_t((entry >> 8) + 7) % 16};
    uint64_t digit = ((entry >> 8) + 7) / 16;
    uint32_t sum = 0;
    const auto flush = [&] {
        if (digit < p.digits)
            atomicAdd(p.sums + digit, sum);
    };
    each_symbol(p, piece, [&](uint32_t symbol) {
        const uint32_t place = 15 - coder.shift;
        sum += coder.put(symbol) << place;
        if (coder.shift >= 16) {
            flush();
            digit++;
            sum = 0;
            coder.shift -= 16;
        }
    });
    flush();
}

__global__ void __launch_bounds__(RANGES) webp_add_pieces(const __grid_constant__ Partition p) {
    __shared__ State maps[GROUP][RANGES], entries[GROUP];
    __shared__ uint64_t group_entry;
    const uint32_t group = take_turn(p.turns), first = group * GROUP, own = threadIdx.x;
    const uint32_t count = min(p.pieces - first, GROUP);
    const auto follow = [&](State state, uint32_t i) {
        return maps[i][state % RANGES] + (state & ~255u);
    };
#pragma unroll 8
    for (uint32_t i = 0; i < count; i++)
        maps[i][own] = p.maps[first + i][own];
    __syncthreads();
    State exit = RANGES + own;
    for (uint32_t i = 0; i < count; i++)
        exit = follow(exit, i);

    volatile uint64_t *exits = p.exits;
    if (own == 0)
        for (group_entry = group ? 0 : 255; !group_entry;)
            group_entry = exits[group - 1];
    __syncthreads();
    const uint64_t shifted = group_entry & ~uint64_t(255);
    if (own == group_entry % RANGES) {
        exits[group] = shifted + exit;
        State state = RANGES + own;
        for (uint32_t i = 0; i < count; state = follow(state, i++))
            entries[i] = state;
    }
    __syncthreads();
    if (own < count)
        add_piece(p, first + own, shifted + entries[own]);
}

// After one round of carrying, a digit can only overflow by one, which passes through digits that
// are full. A warp looks on until it meets one that is not. A decoder reads a little ahead, so two
// digits follow the last.
__global__ void webp_carry(const __grid_constant__ Partition p, uint16_t *to) {
    const uint32_t index = uint32_t(thread_index());
    const uint64_t used = (p.exits[(p.pieces - 1) / GROUP] >> 8) / 16 + 3;
    if (index == 0)
        *p.size = used <= p.digits ? 2 * uint32_t(used) : 0;
    if (used > p.digits || index - lane_index() >= used)
        return;
    const auto digit = [&](uint32_t i) {
        return i + 1 < used ? (p.sums[i] & 0xffff) + (p.sums[i + 1] >> 16) : 0;
    };
    int carry = -1;
    for (uint32_t next = index; __any_sync(ALL_LANES, carry < 0); next += WARP) {
        const uint32_t value = digit(next), later = next == index ? ~1u << lane_index() : ~0u;
        const uint32_t stops = __ballot_sync(ALL_LANES, value != 0xffff) & later;
        const uint32_t overflows = __ballot_sync(ALL_LANES, value > 0xffff);
        if (carry < 0 && stops)
            carry = (overflows & stops & -stops) != 0;
    }
    if (index < used)
        to[index] = uint16_t(__byte_perm(digit(index) + carry, 0, 0x01));
}

size_t lay_out(Partition &p, uint8_t *block) {
    Parts parts = {block, 0};
    p.turns = parts.take<uint32_t>(1);
    p.exits = parts.take<uint64_t>(SM_CEIL_DIV(p.pieces, GROUP));
    p.sums = parts.take<uint32_t>(p.digits);
    return parts.size;
}

} // namespace

uint8_t *code_booleans(sm_lane *lane, const Symbol *symbols, uint32_t count, uint32_t *size) {
    Partition p = {symbols, count, SM_CEIL_DIV(count, PIECE), count / 8 + 256};
    auto *digits = allocate<uint16_t>(lane, p.digits);
    const uint64_t mark = sm_lane_mark(lane);
    const size_t cleared = lay_out(p, nullptr);
    auto *block = allocate<uint8_t>(lane, cleared);
    p.maps = allocate<State[RANGES]>(lane, p.pieces);
    p.size = size;
    lay_out(p, block);

    sm_lane_fill(lane, block, 0, cleared);
    launch(lane, webp_map_ranges, Grid{p.pieces, RANGES}.doing(2.0 * RANGES * count), p);
    launch(lane, webp_add_pieces, Grid{SM_CEIL_DIV(p.pieces, GROUP), RANGES}.doing(64.0 * count),
           p);
    launch(lane, webp_carry, grid_for(p.digits), p, digits);
    sm_lane_release(lane, mark);
    return reinterpret_cast<uint8_t *>(digits);
}
