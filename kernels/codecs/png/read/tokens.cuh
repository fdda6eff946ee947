// A block's Huffman codes in shared memory, and one thread's walk over a piece's tokens.
#pragma once

#include "kernels/codecs/png/read/header.cuh"

enum BlockType { STORED, FIXED, DYNAMIC };

// What a code means: its length | its extra bits << 4 | its kind << 8 | its base value << 16. A
// distance has the kind MATCH.
enum Kind : uint32_t { LITERAL, MATCH, END, INVALID };
constexpr uint32_t NO_CODE = LONGEST_CODE | INVALID << 8;

__device__ inline uint32_t meaning_of(int symbol, int length) {
    const auto meaning = [length](uint32_t extra, Kind kind, uint32_t base) {
        return length | extra << 4 | kind << 8 | base << 16;
    };
    if (symbol <= END_OF_BLOCK)
        return meaning(0, symbol < END_OF_BLOCK ? LITERAL : END, symbol);
    if (symbol < LITERALS) {
        const int i = symbol - 257, extra = i < 8 || i == 28 ? 0 : i / 4 - 1;
        return meaning(extra, i > 28 ? INVALID : MATCH,
                       i == 28 ? 258 : 3 + (i < 8 ? i : (4 + i % 4) << extra));
    }
    const int i = symbol - LITERALS, extra = i < 4 ? 0 : i / 2 - 1;
    return i >= 30 ? meaning(0, INVALID, 0)
                   : meaning(extra, MATCH, 1 + (i < 4 ? i : (2 + i % 2) << extra));
}

template <int First, int Count, int FastBits> struct Code {
    uint32_t fast[1 << FastBits]; // by a code's first bits; 0 if it is longer
    uint32_t meanings[Count];     // of all codes, in their order
    uint32_t counts[LONGEST_CODE + 1];
    uint32_t limits[LONGEST_CODE + 1]; // 15 bits that begin with a longer code are at least this
    int offsets[LONGEST_CODE + 1];     // from a code to its index in `meanings`

    // For a code of at least `Shortest` bits.
    template <int Shortest> __device__ uint32_t search(uint32_t bits) const {
        const uint32_t code = __brev(bits) >> (32 - LONGEST_CODE);
        int length = Shortest;
#pragma unroll
        for (int i = Shortest; i <= LONGEST_CODE; i++)
            length += code >= limits[i];
        return length > LONGEST_CODE
                   ? NO_CODE
                   : meanings[offsets[length] + int(code >> (LONGEST_CODE - length))];
    }

    __device__ uint32_t look_up(uint32_t bits) const {
        const uint32_t meaning = fast[bits & ((1 << FastBits) - 1)];
        return meaning ? meaning : search<FastBits + 1>(bits);
    }

    // The four steps of building a code, between which the block waits. `sort` is for one warp,
    // whose threads take a length each.
    __device__ void count(const uint8_t *lengths) {
        for (int i = threadIdx.x; i < Count; i += PIECES)
            if (lengths[First + i])
                atomicAdd(&counts[lengths[First + i]], 1);
    }

    __device__ void sort(const uint8_t *lengths) {
        const int own = lane_index();
        if (own == 0 || own > LONGEST_CODE)
            return;
        uint32_t code = 0, index = 0;
        for (int length = 1; length < own; length++) {
            index += counts[length];
            code = 2 * (code + counts[length]);
        }
        offsets[own] = int(index - code);
        limits[own] = (code + counts[own]) << (LONGEST_CODE - own);
#pragma unroll 16
        for (int i = 0; i < Count; i++)
            if (lengths[First + i] == own)
                meanings[index++] = First + i;
    }

    __device__ void explain(const uint8_t *lengths) {
        const int used = offsets[LONGEST_CODE] + int(limits[LONGEST_CODE]);
        for (int i = threadIdx.x; i < used; i += PIECES)
            meanings[i] = meaning_of(int(meanings[i]), lengths[meanings[i]]);
    }

    __device__ void tabulate() {
        for (int i = threadIdx.x; i < 1 << FastBits; i += PIECES) {
            const uint32_t meaning = search<1>(i);
            fast[i] = (meaning & 15) <= FastBits ? meaning : 0;
        }
    }
};

// Where a walk has ended.
struct Walk {
    uint32_t at;   // the bit after its last token
    uint32_t size; // of its tokens' output
    Kind stop;     // END or INVALID if it met that; else LITERAL
};

// A window's bits and its block's codes. All the block's threads must call all but `walk`.
struct Decoder {
    static constexpr int WORDS = PIECES * PIECE_WORDS + 4; // a last token may reach 48 bits on
    Code<0, LITERALS, 10> literals;
    Code<LITERALS, DISTANCES, 8> distances;
    uint32_t words[WORDS];
    alignas(4) uint8_t lengths[SYMBOLS];
    uint8_t precode[1 << PRECODE_BITS];
    uint32_t header_end;

    // From `lengths`, which must not give either code more than its whole space.
    __device__ void build() {
        if (threadIdx.x <= LONGEST_CODE)
            literals.counts[threadIdx.x] = distances.counts[threadIdx.x] = 0;
        __syncthreads();
        literals.count(lengths);
        distances.count(lengths);
        __syncthreads();
        if (threadIdx.x / WARP == 0)
            literals.sort(lengths);
        if (threadIdx.x / WARP == 1)
            distances.sort(lengths);
        __syncthreads();
        literals.explain(lengths);
        distances.explain(lengths);
        __syncthreads();
        literals.tabulate();
        distances.tabulate();
    }

    // Takes `count` words from the one that holds bit `start`. Those past the stream are zeros.
    __device__ void load(const Inflation &f, uint32_t start, int count) {
        const uint32_t first = start / 32, end = SM_CEIL_DIV(f.bits, 32);
#pragma unroll 6
        for (int i = threadIdx.x; i < count; i += PIECES)
            words[i] = first + i < end ? __ldg(f.words + first + i) : 0;
        __syncthreads();
    }

    // Builds the codes of the block at bit `header`. Returns the bit after that header, or 0 if it
    // is unsound.
    __device__ uint32_t read_codes(const Inflation &f, uint32_t header, uint32_t type) {
        for (int i = threadIdx.x; i < SYMBOLS; i += PIECES)
            lengths[i] = type == DYNAMIC ? 0
                         : i < 144       ? 8
                         : i < 256       ? 9
                         : i < 280       ? 7
                         : i < LITERALS  ? 8
                                         : 5;
        if (type == DYNAMIC) {
            load(f, header, HEADER_WORDS);
            if (threadIdx.x == 0)
                header_end = read_dynamic_header(words, header % 32, precode, lengths);
            __syncthreads();
            if (header_end == 0)
                return 0;
        }
        build();
        return type == DYNAMIC ? header / 32 * 32 + header_end : header + 3;
    }

    // For a walk that only measures.
    __device__ Walk walk(uint32_t at, uint32_t end) const {
        return walk(
            at, end, [](uint32_t, uint32_t) {}, [](uint32_t, uint32_t, uint32_t) {});
    }

    // Decodes the tokens that begin from bit `at` up to bit `end`. Each takes at least one bit.
    // It calls literal(output so far, byte) and match(output so far, length, distance).
    template <class OnLiteral, class OnMatch>
    __device__ Walk walk(uint32_t at, uint32_t end, OnLiteral literal, OnMatch match) const {
        uint32_t size = 0;
        const auto take = [&](uint32_t bits, uint32_t meaning) {
            const uint32_t length = meaning & 15, extra = meaning >> 4 & 15;
            at += length + extra;
            return (meaning >> 16) + (bits >> length & ((1 << extra) - 1));
        };
        while (at < end) {
            uint32_t bits = bits_at(words, at), meaning = literals.look_up(bits);
            if ((meaning & 0x300) == LITERAL << 8) {
                at += meaning & 15;
                literal(size++, meaning >> 16);
                continue;
            }
            const uint32_t length = take(bits, meaning);
            if ((meaning & 0x300) != MATCH << 8)
                return {at, size, Kind(meaning >> 8 & 3)};
            bits = bits_at(words, at);
            meaning = distances.look_up(bits);
            if ((meaning & 0x300) != MATCH << 8)
                return {at, size, INVALID};
            match(size, length, take(bits, meaning));
            size += length;
        }
        return {at, size, LITERAL};
    }
};
