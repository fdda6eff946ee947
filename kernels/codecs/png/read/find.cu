// Tries every bit of the stream as the start of a block with dynamic codes, as pugz and rapidgzip
// do. One bit in two thousand has a complete precode, and of those hardly any has complete codes
// too unless it is a header. A header that is missed only makes its run longer, so the last block's
// is not sought.
#include "kernels/codecs/png/read/header.cuh"

namespace {

constexpr int THREADS = 256, WORDS_EACH = 4, CHECK_THREADS = 64;

// A bit for each of a word's at which a header may begin: not the last, dynamic, and with no more
// than 286 literals and 30 distances.
__device__ uint32_t plausible_starts(uint32_t word, uint32_t next) {
    const auto bit = [&](int later) {
        return __funnelshift_r(word, next, later);
    };
    return ~word & ~bit(1) & bit(2) & ~(bit(4) & bit(5) & bit(6) & bit(7)) &
           ~(bit(9) & bit(10) & bit(11) & bit(12));
}

__global__ void __launch_bounds__(THREADS) png_find_precodes(Inflation f) {
    constexpr int WORDS = THREADS * WORDS_EACH, AHEAD = 4;
    __shared__ uint8_t shares[512]; // of the code space, in 128ths, that three lengths take
    __shared__ uint32_t words[WORDS + AHEAD];
    const uint32_t base = blockIdx.x * WORDS, count = SM_CEIL_DIV(f.bits, 32);
    for (int i = threadIdx.x; i < SM_COUNT(shares); i += THREADS)
        shares[i] =
            uint8_t((128 >> (i & 7) & 127) + (128 >> (i >> 3 & 7) & 127) + (128 >> (i >> 6) & 127));
    for (int i = threadIdx.x; i < WORDS + AHEAD; i += THREADS)
        words[i] = base + i < count ? __ldg(f.words + base + i) : 0;
    __syncthreads();

    // One loop over all its words keeps a thread from waiting for its neighbours at each.
    int word = int(threadIdx.x) - THREADS;
    for (uint32_t starts = 0;; starts &= starts - 1) {
        while (starts == 0 && (word += THREADS) < WORDS)
            starts = plausible_starts(words[word], words[word + 1]);
        if (starts == 0)
            return;
        const uint32_t at = 32 * word + __ffs(starts) - 1;
        const uint64_t lengths = precode_lengths(words, at);
        uint32_t share = 0;
#pragma unroll
        for (int i = 0; i < PRECODES; i += 3)
            share += shares[lengths >> 3 * i & 511];
        if (share != 128)
            continue;
        if (const uint32_t index = atomicAdd(&f.progress->suspects, 1); index < f.most_suspects)
            f.suspects[index] = 32 * base + at;
    }
}

// The hash table has twice as many slots as there can be runs.
__device__ void note_header(const Inflation &f, uint32_t start) {
    const uint32_t run = add_run(f, start, start);
    for (uint32_t probe = 0; probe < MOST_PROBES; probe++)
        if (atomicCAS(slot_for(f, start, probe), 0, run) == 0)
            break;
    atomicMax(&f.stretches[start / STRETCH].header, start);
}

__global__ void __launch_bounds__(CHECK_THREADS) png_find_headers(Inflation f) {
    __shared__ uint8_t tables[CHECK_THREADS][(1 << PRECODE_BITS) + 4];
    const uint32_t count = min(f.progress->suspects, f.most_suspects);
    for (size_t i = thread_index(); i < count; i += gridDim.x * CHECK_THREADS) {
        const uint32_t start = f.suspects[i];
        if (start > 0 && start < f.bits &&
            read_dynamic_header(f.words, start, tables[threadIdx.x], nullptr))
            note_header(f, start);
    }
}

} // namespace

void find_blocks(sm_lane *lane, const Inflation &f) {
    launch(lane, png_find_precodes,
           grid_for(SM_CEIL_DIV(f.bits, 32 * WORDS_EACH), THREADS).doing(4.0 * f.bits), f);
    launch(lane, png_find_headers, grid_for(f.bits / 1024 + 1, CHECK_THREADS).doing(f.bits), f);
}
