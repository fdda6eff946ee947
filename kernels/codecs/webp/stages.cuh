// What the stages of the WebP encoder hand each other. The format is a key frame of VP8 (RFC 6386).
//
//     planes.cu    pixels -> Y, Cb, Cr and alpha, and how busy each macroblock is
//     modes.cu     those -> each macroblock's modes and levels, in a wavefront (block.cuh)
//     symbols.cu   those -> counts of each branch; and later the symbols (syntax.cuh)
//     header.cu    on the host: the quantisers; and from the counts, probabilities and the header
//     boolean.cu   symbols -> the bytes of a partition
//     alpha.cu     alpha -> a lossless stream
//     encode.cu    their memory, and their order
#pragma once

#include "kernels/codecs/webp/webp_cuda.h"
#include "kernels/runtime/cuda/launch.cuh"

constexpr int QUANTISERS = 128, SEGMENTS = 4, BRANCHES = 4 * 8 * 3 * 11;

// Ways to predict a block, each named by its direction. The first four also serve a whole
// macroblock, whose luma may instead be SPLIT into subblocks with a mode each.
enum Mode : uint8_t {
    MEAN,
    TRUE_MOTION,
    VERTICAL,
    HORIZONTAL,
    RIGHT_DOWN,
    VERTICAL_RIGHT,
    LEFT_DOWN,
    VERTICAL_LEFT,
    HORIZONTAL_DOWN,
    HORIZONTAL_UP,
};
constexpr int MODES = 10, WHOLE_MODES = 4, SPLIT = WHOLE_MODES;

// A macroblock's blocks of 4 by 4, in the stream's order. The first holds the DC of the luma's,
// unless that is split.
constexpr int FIRST_LUMA = 1, FIRST_CHROMA = 17, BLOCKS = 25;

// A block's quantised coefficients, in zigzag order.
struct alignas(16) Levels {
    int16_t each[16];
};

struct Macroblock {
    Levels blocks[BLOCKS];
    uint32_t nonzero;  // a bit for each block that has a level
    uint8_t modes[16]; // of the subblocks; or the whole's, 16 times
    uint8_t luma_mode, chroma_mode, segment;
    uint8_t dc_context; // of the nearest unsplit macroblocks above and to the left, those with DC
};

// A macroblock's samples: 16 by 16 of Y, and then 8 by 8 of Cb and of Cr.
struct alignas(16) Samples {
    uint8_t each[384];
};

struct Steps {
    float dc, ac;
};

// A segment's quantiser. Busier macroblocks hide more error, so they go to coarser segments.
struct Quantiser {
    Steps luma, dc, chroma;
    float lambda; // the squared error that is worth a bit
    int index, filter_level;
};

// A boolean and its coding: the probability of 0, in 256ths | the boolean << 8.
using Symbol = uint16_t;

struct SymbolCounts {
    uint32_t modes, tokens;
};

// Of 0 for each branch that a frame can adapt: the tokens', the segments' and that of skipping.
constexpr int FIRST_SEGMENT_BRANCH = BRANCHES, SKIP_BRANCH = BRANCHES + SEGMENTS - 1;
struct Probabilities {
    uint8_t each[SKIP_BRANCH + 1];
};

constexpr int ALPHA_FILTERS = 2, ALPHA_SYMBOLS = 256 + 24;

// What the host needs in order to choose the codes. It begins as zeros.
struct Counts {
    uint32_t branches[SKIP_BRANCH + 1][2];
    SymbolCounts symbols;
    uint32_t alpha[ALPHA_FILTERS][ALPHA_SYMBOLS];
    uint32_t is_translucent;
};

constexpr int EDGE_WORDS = 9; // that a macroblock hands to the one below

struct Encoding {
    int width, height, columns, rows; // the last two in macroblocks
    Quantiser quantisers[SEGMENTS];
    float mode_weight; // of the bits that modes take, beside those of tokens

    Samples *samples;
    uint8_t *activities; // in 16ths of an octave
    Macroblock *macroblocks;
    SymbolCounts *before;          // each macroblock, and then the end
    uint8_t *alpha[ALPHA_FILTERS]; // as it is, and less its gradient's prediction; or NULL

    // These begin as zeros.
    Counts *counts;
    uint32_t *activity_sum, *turns;
    uint64_t *edges;

    __host__ __device__ int count() const {
        return columns * rows;
    }
};

constexpr int LONGEST_HEADER = 9 * BRANCHES + 256; // symbols

void choose_quantisers(Encoding &e, int quality);
void make_planes(sm_lane *lane, const Encoding &e, const sm_image &image);
void choose_modes(sm_lane *lane, const Encoding &e);
void count_symbols(sm_lane *lane, const Encoding &e);

// Chooses the probabilities, and returns how many symbols the header has.
int spell_header(const Encoding &e, const Counts &counts, Probabilities &probabilities, Symbol *to);

void write_symbols(sm_lane *lane, const Encoding &e, const Probabilities &probabilities,
                   Symbol *modes, Symbol *tokens);

// Returns the partition's bytes. After the next wait `size`, which is on the device, has their
// number; or 0 if they take over two bits for each symbol.
uint8_t *code_booleans(sm_lane *lane, const Symbol *symbols, uint32_t count, uint32_t *size);

void count_alpha(sm_lane *lane, const Encoding &e);
sm_bytes write_alpha(sm_lane *lane, const Encoding &e, const Counts &counts);
