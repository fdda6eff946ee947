// Decodes each true window once more, now that every piece's place is known, and leaves a mark in
// the cell where each token's output begins.
#include "kernels/codecs/png/read/tokens.cuh"

namespace {

__device__ void mark_stored(const Inflation &f, const Window &w, uint32_t place) {
    const uint8_t *bytes = reinterpret_cast<const uint8_t *>(f.words) + w.start / 8;
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < w.stored; i += PIECES)
        f.cells[place + i] = LITERAL_MARK | __ldg(bytes + i);
}

// A match is marked again in each span that it enters.
__device__ void mark_piece(const Inflation &f, const Decoder &decoder, uint32_t entry,
                           uint32_t place) {
    decoder.walk(
        threadIdx.x * PIECE_BITS + entry, (threadIdx.x + 1) * PIECE_BITS,
        [&](uint32_t offset, uint32_t byte) {
            f.cells[place + offset] = Cell(LITERAL_MARK | byte);
        },
        [&](uint32_t offset, uint32_t length, uint32_t distance) {
            const uint32_t start = place + offset;
            if (distance > start)
                f.progress->failed = true;
            for (uint32_t at = start; at < start + length; at = at / SPAN * SPAN + SPAN)
                f.cells[at] = Cell(MATCH_MARK | (distance - 1));
        });
}

// The chain's verdict is copied, since this kernel may itself find a fault meanwhile.
__global__ void __launch_bounds__(PIECES, 4) png_mark_tokens(const __grid_constant__ Inflation f) {
    __shared__ Decoder decoder;
    if (__syncthreads_or(threadIdx.x == 0 && f.progress->failed))
        return;
    for (uint32_t i = blockIdx.x; i < min(f.progress->windows, f.most_windows); i += gridDim.x) {
        const Window &w = f.windows[i];
        if (f.runs[w.run].place == UNPLACED)
            continue;
        const uint32_t place = f.runs[w.run].place + w.offset;
        if (w.stored) {
            mark_stored(f, w, place);
            continue;
        }
        for (int k = threadIdx.x; k < SYMBOLS; k += PIECES)
            decoder.lengths[k] = w.lengths[k];
        decoder.build();
        const uint32_t entry = w.start % PIECE_BITS;
        decoder.load(f, w.start - entry, int(w.count) * PIECE_WORDS + 4);
        if (const uint32_t piece = w.pieces[threadIdx.x]; threadIdx.x < w.count)
            mark_piece(f, decoder, threadIdx.x ? piece & 63 : entry, place + (piece >> 6));
        __syncthreads();
    }
}

} // namespace

void mark_tokens(sm_lane *lane, const Inflation &f) {
    const size_t blocks =
        SM_MIN(2 * f.bits / (PIECES * PIECE_BITS) + 16, 8u * lane->device->processors);
    launch(lane, png_mark_tokens, {blocks, PIECES, 8.0 * f.bits}, f);
}
