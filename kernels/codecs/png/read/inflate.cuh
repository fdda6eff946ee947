// What the stages of the PNG decoder hand each other.
//
//     find.cu      the stream -> the bits at which a block of dynamic codes seems to begin
//     resume.cu    within long blocks, the bits at which a token seems to begin
//     measure.cu   from each of those, a *run* of blocks up to the next -> *windows* of the stream,
//                  with the place of each piece's first token; then the chain of the true runs
//     mark.cu      each true window -> a *mark* at the place in the output of each token
//     resolve.cu   marks -> bytes, by pointer jumping; their rows; Adler-32
//     unfilter.cu  the rows -> stored pixels, as a wavefront
//     decode.cu    the order of all that, and stored pixels -> samples
//
// A deflate stream has no index, so the first three stages guess, and then check. A run is true if
// the run before it ends where it begins. Within a block, pieces are decoded from guessed bits
// until each begins where its neighbour ends, which Huffman codes soon bring about by themselves.
//
// The bytes are a stranger's. Nothing is read from beyond the stream's margin, and no mark is
// written until the true runs are known to add up to the picture's size. Every block and window
// takes one of a fixed number of turns, which bounds the work. Whatever is irregular, or would be
// slower here than on the host, is declined.
#pragma once

#include "kernels/codecs/png/png_cuda.h"
#include "kernels/runtime/cuda/launch.cuh"

// A thread takes a piece, and a block a window. The odd length spreads pieces over the banks.
constexpr int PIECE_WORDS = 17, PIECE_BITS = 32 * PIECE_WORDS, PIECES = 256;

// A long block is shared out: a run may resume it after each stretch of so many bits.
constexpr uint32_t STRETCH = 2 * PIECES * PIECE_BITS;

// RFC 1951's two alphabets, one after the other.
constexpr int LITERALS = 288, DISTANCES = 32, SYMBOLS = LITERALS + DISTANCES;
constexpr int HISTORY = 32768; // how far back a match can reach

constexpr uint32_t NO_RUN = UINT32_MAX, LAST_RUN = UINT32_MAX - 1, UNPLACED = UINT32_MAX;

struct Run {
    uint32_t start;  // in bits
    uint32_t header; // the bit of its first block's: `start`, unless it resumes that block
    uint32_t size;   // of its output
    uint32_t next;   // the run that begins where it ends; LAST_RUN; or NO_RUN if it is unsound
    uint32_t place;  // of its output, if it is true; else UNPLACED
    uint32_t end;    // in bits
};

struct Stretch {
    uint32_t header;  // the last that was found in it, or 0
    uint32_t resumer; // the run that begins just after it, or 0
};

struct Window {
    uint32_t run, offset; // its output begins so far into the run's
    uint32_t start;       // in bits
    uint32_t stored;      // the bytes of a stored block, which has no more than this; or 0
    uint32_t count;       // of the pieces up to the end of the block
    uint8_t lengths[SYMBOLS];
    uint32_t pieces[PIECES]; // the output before each << 6 | the bits before its first token,
                             // which for the first come from `start`
};

struct Progress {
    uint32_t suspects, runs, turns, windows; // each may count past its limit
    uint32_t bands;                          // that have been begun
    uint32_t failed;
    uint32_t adler;                   // as the stream states it
    unsigned long long sum, weighted; // Adler-32's two sums, without their start
};

// A cell stands for a byte of the output. A mark is a literal, or the start of a match, which goes
// on over the zeros after it. Once it is resolved, a cell is its byte, or points into the HISTORY
// before its group.
using Cell = uint16_t;
constexpr Cell LITERAL_MARK = 0x100, MATCH_MARK = 0x8000, EARLIER = 0x8000;
constexpr int SPAN = 256;  // of cells; each span begins with a mark
constexpr int TILE = 4096; // of cells that a block resolves at once

struct Inflation {
    const uint32_t *words; // the stream, with SM_PNG_MARGIN after it
    uint32_t bits;
    uint32_t size; // of the output

    Progress *progress;
    uint32_t *suspects; // bits whose header begins well
    uint32_t *slots;    // a hash table of the found headers' runs, by their start; 0 is empty
    Stretch *stretches;
    Run *runs;
    Window *windows;
    uint32_t most_suspects, slot_mask, most_runs, most_windows;

    Cell *cells;
    uint8_t *histories; // for each group of cells, the HISTORY before it
    int group_bits;     // a group has 1 << this many cells
};

// The rows without their filters' bytes, which lie apart.
struct Rows {
    uint8_t *data;
    size_t stride;
    int size, count;
    uint8_t *filters;
    uint64_t *edges; // the last row of each band, word by word; zeros until it is known
};

// The 32 bits from a bit on.
__device__ inline uint32_t bits_at(const uint32_t *words, uint32_t at) {
    return __funnelshift_r(words[at / 32], words[at / 32 + 1], at);
}

// A file's author can make starts collide. One that finds no slot only makes a run longer.
constexpr uint32_t MOST_PROBES = 16;

__device__ inline uint32_t *slot_for(const Inflation &f, uint32_t start, uint32_t probe) {
    return f.slots + (((start * 0x9e3779b1u >> 8) + probe) & f.slot_mask);
}

// Returns its index, or 0 if there is no room. Run 0 begins the stream.
__device__ inline uint32_t add_run(const Inflation &f, uint32_t start, uint32_t header) {
    const uint32_t index = 1 + atomicAdd(&f.progress->runs, 1);
    if (index >= f.most_runs)
        return 0;
    f.runs[index].start = start;
    f.runs[index].header = header;
    return index;
}

void find_blocks(sm_lane *lane, const Inflation &f);
void find_resumptions(sm_lane *lane, const Inflation &f);
void measure_runs(sm_lane *lane, const Inflation &f);
void mark_tokens(sm_lane *lane, const Inflation &f);
void resolve_rows(sm_lane *lane, const Inflation &f, const Rows &rows);

// Gives the verdict on the whole decoding too. `pixel` is in bytes, and at least 1.
void unfilter_rows(sm_lane *lane, const Inflation &f, const Rows &rows, int pixel,
                   uint64_t *declined);
