// Spells the macroblocks: once to count, and once to write. A warp takes a macroblock, and each
// thread one block's levels and one of its modes.
#include "kernels/codecs/webp/syntax.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

constexpr int THREADS = 256, WARPS = THREADS / WARP;

// A macroblock with the ones above it and to its left, which are NULL outside the picture.
struct Place {
    const Macroblock &own, *above, *left;

    __device__ Place(const Encoding &e, int index)
        : own(e.macroblocks[index]), above(index >= e.columns ? &own - e.columns : nullptr),
          left(index % e.columns ? &own - 1 : nullptr) {}

    // Gives `read` the macroblock and the block that lie above block `i` of a square, or left of
    // it.
    template <class Read> __device__ int above_block(int i, int side, Read read) const {
        return i >= side ? read(own, i - side) : above ? read(*above, i + side * (side - 1)) : 0;
    }
    template <class Read> __device__ int left_of_block(int i, int side, Read read) const {
        return i % side ? read(own, i - 1) : left ? read(*left, i + side - 1) : 0;
    }
};

template <class Sink> __device__ void spell_modes(Sink &to, const Place &p) {
    const Macroblock &m = p.own;
    const int own = lane_index(), subblock = own - 1;
    const auto mode = [](const Macroblock &other, int i) {
        return int(other.modes[i]);
    };
    if (own == 0) {
        to.adaptive(FIRST_SEGMENT_BRANCH, m.segment / 2);
        to.adaptive(FIRST_SEGMENT_BRANCH + 1 + m.segment / 2, m.segment % 2);
        to.adaptive(SKIP_BRANCH, m.nonzero == 0);
        spell_luma_mode(to, m.luma_mode);
    } else if (subblock < 16 && m.luma_mode == SPLIT) {
        spell_subblock_mode(to, m.modes[subblock], p.above_block(subblock, 4, mode),
                            p.left_of_block(subblock, 4, mode));
    } else if (subblock == 16) {
        spell_chroma_mode(to, m.chroma_mode);
    }
}

template <class Sink> __device__ void spell_tokens(Sink &to, const Place &p) {
    const Macroblock &m = p.own;
    const int block = lane_index();
    const bool split = m.luma_mode == SPLIT, chroma = block >= FIRST_CHROMA;
    if (block >= BLOCKS || m.nonzero == 0 || (block == 0 && split))
        return;
    const int side = chroma ? 2 : 4, i = (block + 15) % (side * side), first = block - i;
    const auto has_levels = [&](const Macroblock &other, int j) {
        return int(other.nonzero >> (first + j) & 1);
    };
    spell_levels(to, m.blocks[block],
                 block == 0 ? DC_OF_LUMA
                 : chroma   ? CHROMA
                 : split    ? LUMA
                            : LUMA_WITHOUT_DC,
                 block == 0
                     ? m.dc_context
                     : p.above_block(i, side, has_levels) + p.left_of_block(i, side, has_levels));
}

struct Counter {
    uint32_t (*branches)[2]; // may be NULL
    uint32_t count = 0;

    __device__ void fixed(int, bool) {
        count++;
    }
    __device__ void adaptive(int branch, bool value) {
        count++;
        if (branches)
            atomicAdd(&branches[branch][value], 1);
    }
};

struct Writer {
    const Probabilities &probabilities;
    Symbol *to;

    __device__ void fixed(int probability, bool value) {
        *to++ = Symbol(probability | value << 8);
    }
    __device__ void adaptive(int branch, bool value) {
        fixed(probabilities.each[branch], value);
    }
};

__global__ void __launch_bounds__(THREADS) webp_count_symbols(const __grid_constant__ Encoding e) {
    constexpr int COUNT = 2 * (SKIP_BRANCH + 1);
    __shared__ uint32_t branches[COUNT / 2][2];
    for (int i = threadIdx.x; i < COUNT; i += THREADS)
        branches[i / 2][i % 2] = 0;
    __syncthreads();
    for (int index = int(thread_index() / WARP); index < e.count(); index += gridDim.x * WARPS) {
        Counter modes = {branches}, tokens = {branches};
        spell_modes(modes, Place(e, index));
        spell_tokens(tokens, Place(e, index));
        const SymbolCounts sums = {warp_sum(modes.count), warp_sum(tokens.count)};
        if (lane_index() == 0)
            e.before[index] = sums;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < COUNT; i += THREADS)
        if (const uint32_t count = branches[i / 2][i % 2])
            atomicAdd(&e.counts->branches[i / 2][i % 2], count);
}

__global__ void __launch_bounds__(THREADS)
    webp_write_symbols(const __grid_constant__ Encoding e,
                       const __grid_constant__ Probabilities given, Symbol *modes, Symbol *tokens) {
    __shared__ Probabilities probabilities;
    for (int i = threadIdx.x; i <= SKIP_BRANCH; i += THREADS)
        probabilities.each[i] = given.each[i];
    __syncthreads();
    const int index = int(thread_index() / WARP);
    if (index >= e.count())
        return;
    const auto write = [&](Symbol *to, auto spell) {
        Counter counter = {nullptr};
        spell(counter);
        Writer writer = {probabilities, to + warp_prefix(counter.count).before};
        spell(writer);
    };
    write(modes + e.before[index].modes, [&](auto &to) { spell_modes(to, Place(e, index)); });
    write(tokens + e.before[index].tokens, [&](auto &to) { spell_tokens(to, Place(e, index)); });
}

} // namespace

void count_symbols(sm_lane *lane, const Encoding &e) {
    constexpr int MOST_BLOCKS = 1024;
    const size_t blocks = SM_MIN(SM_CEIL_DIV(e.count(), WARPS), MOST_BLOCKS);
    launch(lane, webp_count_symbols, Grid{blocks, THREADS}.doing(0x1p14 * e.count()), e);
    scan_array(lane, e.before, e.count());
    sm_lane_copy(lane, &e.counts->symbols, e.before + e.count(), sizeof(SymbolCounts));
}

void write_symbols(sm_lane *lane, const Encoding &e, const Probabilities &probabilities,
                   Symbol *modes, Symbol *tokens) {
    launch(lane, webp_write_symbols,
           grid_for(size_t(e.count()) * WARP, THREADS).doing(0x1p14 * e.count()), e, probabilities,
           modes, tokens);
}
