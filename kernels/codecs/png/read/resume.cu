// After a stretch in which no header was found, a block is likely to go on. This guesses its
// header, and where a token begins: threads walk up to the stretch's end from neighbouring bits,
// and most fall into step. A wrong guess only makes the run before it longer.
#include "kernels/codecs/png/read/tokens.cuh"
#include "kernels/primitives/reduce.cuh"

namespace {

constexpr int RUN_UP = 6 * PIECE_BITS;

// Some writers put the whole stream into one block, or use only the fixed codes. Any header that is
// found in theirs is a false one.
__device__ uint32_t guess_header(const Inflation &f, int stretch) {
    if (f.words[0] & 1 || (f.words[0] >> 1 & 3) == FIXED)
        return 0;
    uint32_t header = 0;
    for (int i = stretch - lane_index(); header == 0 && i + lane_index() >= 0; i -= WARP)
        header = warp_max(i >= 0 ? f.stretches[i].header : 0);
    return header;
}

__global__ void __launch_bounds__(PIECES, 4)
    png_find_resumptions(const __grid_constant__ Inflation f) {
    __shared__ Decoder decoder;
    __shared__ uint32_t votes[PIECES]; // for each bit past the stretch's end
    Stretch &stretch = f.stretches[blockIdx.x];
    if (stretch.header)
        return;
    const uint32_t end = (blockIdx.x + 1) * STRETCH, header = guess_header(f, int(blockIdx.x));
    const uint32_t type = bits_at(f.words, header) >> 1 & 3;
    if ((type != FIXED && type != DYNAMIC) || !decoder.read_codes(f, header, type))
        return;
    votes[threadIdx.x] = 0;
    decoder.load(f, end - RUN_UP, RUN_UP / 32 + 4);
    if (const Walk w = decoder.walk(threadIdx.x, RUN_UP); w.stop == LITERAL)
        atomicAdd(&votes[w.at - RUN_UP], 1);
    __syncthreads();
    const uint32_t best = block_reduce<PIECES>(votes[threadIdx.x] * PIECES + threadIdx.x,
                                               [](uint32_t a, uint32_t b) { return max(a, b); });
    if (threadIdx.x == 0 && best >= PIECES)
        stretch.resumer = add_run(f, end + best % PIECES, header);
}

} // namespace

void find_resumptions(sm_lane *lane, const Inflation &f) {
    launch(lane, png_find_resumptions, {f.bits / STRETCH, PIECES, 8.0 * f.bits}, f);
}
