// What the stages of the PNG encoder hand each other.
//
//     filter.cu   rows -> the filtered stream
//     tokens.cu   each segment of the stream -> literals and matches, their counts, Adler-32 sums
//     codes.cu    each group of segments -> Huffman codes, a block header, sizes in bits
//     bits.cu     tokens -> the zlib stream, each at the sum of the sizes before it
//     chunks.cu   the zlib stream -> IDAT chunks with their CRC-32
//
// The same image always gives the same bytes.
#pragma once

#include "kernels/codecs/png/png_cuda.h"
#include "kernels/primitives/reduce.cuh"
#include "kernels/primitives/scan.cuh"

constexpr int SEGMENT = 8192;                 // bytes that one warp parses
constexpr int SEGMENT_ROOM = SEGMENT / 4 * 5; // in the zlib stream; even noise needs only 9 / 8
constexpr int GROUP = 8;                      // segments that share their codes
constexpr int STREAM_MARGIN = 512;            // zeros after the last segment
constexpr int CHUNK_SIZE = 16384, CHUNK_FRAME = 12;

// RFC 1951's two alphabets, one after the other.
constexpr int END_OF_BLOCK = 256, FIRST_DISTANCE = 286, DISTANCES = 30;
constexpr int SYMBOLS = 320; // rounded up to whole warps
constexpr int SHORTEST_MATCH = 3, LONGEST_MATCH = 258;
constexpr int HEADER_WORDS = 76; // 74 bits, and at most 7 for each code's length

// A literal is its byte. A match is two tokens, so that each can be written on its own.
using Token = uint16_t;

__device__ inline Token length_token(int length) {
    return Token(256 + length - SHORTEST_MATCH);
}

__device__ inline Token distance_token(int distance) {
    return Token(0x8000 + distance - 1);
}

struct Symbol {
    int index, extra_bits;
    uint32_t extra;
};

// A symbol stands for a value's top bits: three of a length's, two of a distance's.
__device__ inline Symbol symbol_of(Token token) {
    if (token < 256 || token == length_token(LONGEST_MATCH))
        return {token < 256 ? token : FIRST_DISTANCE - 1, 0, 0};
    const bool distance = token & 0x8000;
    const uint32_t value = token & (distance ? 0x7fff : 0xff);
    const int kept = distance ? 1 : 2, bits = max(0, 31 - __clz(value) - kept);
    return {(distance ? FIRST_DISTANCE : END_OF_BLOCK + 1) + (bits << kept) + int(value >> bits),
            bits, value & ((1u << bits) - 1)};
}

__device__ inline int extra_bits_of(int symbol) {
    if (symbol >= FIRST_DISTANCE)
        return max(0, (symbol - FIRST_DISTANCE) / 2 - 1);
    return symbol == FIRST_DISTANCE - 1 ? 0 : max(0, (symbol - END_OF_BLOCK - 1) / 4 - 1);
}

struct Code {
    uint16_t bits, length; // the first bit is the lowest
};

struct Group {
    Code codes[SYMBOLS];
    uint32_t header[HEADER_WORDS];
    uint32_t header_bits;       // 0 if it continues the block of the group before
    uint32_t starts[GROUP + 1]; // of its segments' bits, and of what follows them
    bool ends_block;
};

struct Totals {
    unsigned long long bytes, weighted; // Adler-32's two sums, before the last modulus
    size_t size;                        // of the zlib stream; 0 if it outgrew its room
};

struct Deflation {
    uint8_t *filtered; // whole segments, and a margin
    size_t size;
    int segments, groups;
    Token *tokens;          // SEGMENT for each segment
    uint32_t *token_counts; // for each segment
    uint16_t *histograms;   // SYMBOLS for each segment
    Group *codes;
    uint32_t *group_bits;
    uint32_t *zlib; // SEGMENT_ROOM for each segment
    Totals *totals;
};

void filter_rows(sm_lane *lane, const Deflation &d, const sm_image &image);
void find_tokens(sm_lane *lane, const Deflation &d);
void build_codes(sm_lane *lane, const Deflation &d);
void write_bits(sm_lane *lane, const Deflation &d);

// Reports the chunks' size in `size`: 0 if there are none.
void frame_chunks(sm_lane *lane, const Deflation &d, uint32_t *chunks, uint64_t *size);
