// One thread reads the header of a block with dynamic codes (RFC 1951, 3.2.7).
#pragma once

#include "kernels/codecs/png/read/inflate.cuh"

constexpr int PRECODES = 19;      // the symbols in which the header gives the codes' lengths
constexpr int PRECODE_BITS = 7;   // of the longest of their codes
constexpr int PRECODE_START = 17; // the bit of the header at which their lengths begin
constexpr int LONGEST_CODE = 15, END_OF_BLOCK = 256;
constexpr int HEADER_WORDS = 76; // 74 bits, at most 7 for each length, and room to read ahead

// Three bits for each length that the header gives, in its order.
__device__ inline uint64_t precode_lengths(const uint32_t *words, uint32_t start) {
    const uint32_t count = (bits_at(words, start) >> 13 & 15) + 4, at = start + PRECODE_START;
    return (uint64_t(bits_at(words, at + 32)) << 32 | bits_at(words, at)) &
           ((uint64_t(1) << 3 * count) - 1);
}

// Fills `table` with symbol << 3 | length, by the next seven bits. False unless the code is
// complete.
__device__ inline bool build_precode(uint64_t given, uint8_t *table) {
    constexpr int PLACES[PRECODES] = {3, 17, 15, 13, 11, 9,  7, 5, 4, 6,
                                      8, 10, 12, 14, 16, 18, 0, 1, 2};
    uint64_t lengths = 0, counts = 0, next = 0; // by symbol; and a byte for each length
#pragma unroll
    for (int symbol = 0; symbol < PRECODES; symbol++) {
        const uint64_t length = given >> 3 * PLACES[symbol] & 7;
        lengths |= length << 3 * symbol;
        counts += uint64_t(1) << 8 * length;
    }
    uint32_t code = 0;
    for (int length = 1; length <= PRECODE_BITS; length++) {
        next |= uint64_t(code & 0xff) << 8 * length;
        code = 2 * (code + uint32_t(counts >> 8 * length & 0xff));
    }
    if (code != 2 << PRECODE_BITS)
        return false;
    for (int symbol = 0; symbol < PRECODES; symbol++, lengths >>= 3) {
        const int length = int(lengths & 7);
        if (length == 0)
            continue;
        const uint32_t first = __brev(uint32_t(next >> 8 * length & 0xff)) >> (32 - length);
        next += uint64_t(1) << 8 * length;
        for (uint32_t i = first; i < 1 << PRECODE_BITS; i += 1 << length)
            table[i] = uint8_t(symbol << 3 | length);
    }
    return true;
}

// Returns the bit after the header that begins at `start`, or 0 unless its codes are complete. As
// in zlib, there may be only one distance, or none. `table` is scratch of 128 bytes. `lengths` is
// null, or SYMBOLS zeros to fill in.
__device__ inline uint32_t read_dynamic_header(const uint32_t *words, uint32_t start,
                                               uint8_t *table, uint8_t *lengths) {
    constexpr uint32_t WHOLE = 1 << LONGEST_CODE;
    const uint32_t head = bits_at(words, start);
    const int literals = 257 + (head >> 3 & 31), total = literals + 1 + (head >> 8 & 31);
    if (literals > 286 || total - literals > 30 ||
        !build_precode(precode_lengths(words, start), table))
        return 0;
    uint32_t at = start + PRECODE_START + 3 * ((head >> 13 & 15) + 4);
    uint32_t literal_share = 0, distance_share = 0, distances = 0;
    bool ends = false;
    for (int i = 0, length = -1; i < total;) {
        const uint32_t bits = bits_at(words, at), entry = table[bits & 127], symbol = entry >> 3;
        const uint32_t extra = symbol < 16 ? 0 : symbol == 18 ? 7 : symbol - 14;
        const int count = (symbol < 16    ? 1
                           : symbol == 18 ? 11
                                          : 3) +
                          int(bits >> (entry & 7) & ((1 << extra) - 1));
        length = symbol < 16 ? int(symbol) : symbol == 16 ? length : 0;
        at += (entry & 7) + extra;
        if (length < 0 || i + count > total)
            return 0;
        if (length > 0) {
            const int as_literals = SM_CLAMP(literals - i, 0, count);
            literal_share += as_literals * (WHOLE >> length);
            distance_share += (count - as_literals) * (WHOLE >> length);
            distances += count - as_literals;
            ends |= i <= END_OF_BLOCK && END_OF_BLOCK < i + count;
            if (literal_share > WHOLE)
                return 0;
            for (int k = i; lengths && k < i + count; k++)
                lengths[k < literals ? k : k - literals + LITERALS] = uint8_t(length);
        }
        i += count;
    }
    const bool few = distances <= 1 && distance_share == distances * WHOLE / 2;
    return ends && literal_share == WHOLE && (distance_share == WHOLE || few) ? at : 0;
}
