// Parses a segment into literals and runs: matches at a distance of 1. Where a token goes follows
// from bit masks and a prefix sum, so each lane works on its own 32 bytes.
#pragma once

#include "kernels/codecs/png/write/segment.cuh"

constexpr int SPAN = 32, SPANS = SEGMENT / SPAN;

// `repeats` has a bit for each byte that equals the one before, and an empty word at each end.
// These are the bits of span i that lie in a stretch long enough for a match.
__device__ inline uint32_t in_runs(const uint32_t *repeats, int i) {
    const uint64_t bits =
        repeats[i] >> 29 | uint64_t(repeats[i + 1]) << 3 | uint64_t(repeats[i + 2]) << 35;
    const uint64_t triples = bits & bits >> 1 & bits >> 2;
    return uint32_t((triples | triples << 1 | triples << 2) >> 3);
}

// Splits a run so that no part is too short.
__device__ inline int put_run(const Segment &s, int index, int length) {
    while (length > 0) {
        const int part =
            length <= LONGEST_MATCH ? length : min(LONGEST_MATCH, length - SHORTEST_MATCH);
        s.tokens[index++] = length_token(part);
        s.tokens[index++] = distance_token(1);
        atomicAdd(&s.histogram[symbol_of(length_token(part)).index], 1u);
        length -= part;
    }
    return index;
}

// A run is written by the lane in which it ends. Returns the number of tokens.
__device__ inline int parse_runs(const Segment &s, const uint32_t *repeats) {
    int count = 0, carried = 0, matches = 0; // `carried`: where a run from the last round began
    for (int span = lane_index(); (span & -WARP) * SPAN < s.size; span += WARP) {
        const int base = span * SPAN, valid = SM_CLAMP(s.size - base, 0, SPAN);
        const uint32_t runs = in_runs(repeats, span);
        const uint32_t literals = valid ? ~runs << (SPAN - valid) >> (SPAN - valid) : 0;
        const uint32_t ends = runs & ~(runs >> 1 | repeats[span + 2] << 31);

        // A run begins after the last literal before it, which may be many lanes back.
        const uint32_t lanes = __ballot_sync(ALL_LANES, literals != 0);
        const uint32_t earlier = lanes & ((1u << lane_index()) - 1);
        const int after_own = base + SPAN - __clz(literals);
        const int nearest = __shfl_sync(ALL_LANES, after_own, 31 - __clz(earlier));
        const int latest = __shfl_sync(ALL_LANES, after_own, 31 - __clz(lanes));
        int start = earlier ? nearest : carried;
        carried = lanes ? latest : carried;

        const int parts = __popc(ends) +
                          (runs & 1 && ends ? (base + __ffs(ends) - start - 1) / LONGEST_MATCH : 0);
        const Prefix<int> place = warp_prefix(__popc(literals) + 2 * parts);
        int index = count + place.before;
        for (uint32_t events = literals | ends; events; events &= events - 1) {
            const int bit = __ffs(events) - 1;
            if (literals >> bit & 1) {
                const uint8_t byte = __ldg(s.bytes + base + bit);
                s.tokens[index++] = byte;
                atomicAdd(&s.histogram[byte], 1u);
            } else {
                index = put_run(s, index, base + bit + 1 - start);
            }
            start = base + bit + 1;
        }
        count += place.total;
        matches += parts;
    }
    atomicAdd(&s.histogram[FIRST_DISTANCE], unsigned(matches));
    return count;
}
