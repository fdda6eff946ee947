// Parses a segment with LZ77 matches, 32 positions at a time. Photographs need this: in one that
// was a JPEG the three channels move together, and short matches are what captures that.
//
// Each lane weighs three candidates for its position: a run, and the last places that began with
// the same three and the same five bytes. A match counts only if it saves bits on the literals it
// replaces. Pointer jumping then finds the path that a greedy parser would take through the lanes.
#pragma once

#include "kernels/codecs/png/write/segment.cuh"

constexpr int HISTORY = 8192; // bytes before a segment that it can match
constexpr int SHORT_BITS = 12, LONG_BITS = 13;
constexpr int PROBE = 8; // bytes that a lane compares; the warp extends the one match that needs it

// Costs are in eighths of a bit.
constexpr int BIT = 8, MATCH_COST = 5 * BIT, LAZY_MARGIN = BIT;

struct Dictionary {
    alignas(16) uint16_t places[(1 << SHORT_BITS) + (1 << LONG_BITS)]; // from -HISTORY, plus 1
    uint8_t costs[256];
};

struct Slots {
    int of_three, of_five;

    __device__ explicit Slots(uint64_t bytes)
        : of_three((uint32_t(bytes) & 0xffffff) * 0x9e3779b1u >> (32 - SHORT_BITS)),
          of_five((1 << SHORT_BITS) +
                  ((uint32_t(bytes) * 0x9e3779b1u + uint8_t(bytes >> 32) * 0x85ebca77u) >>
                   (32 - LONG_BITS))) {}
};

// Where lanes share a slot, the hardware lets any one of them win. Writing again until the last
// has won makes the output repeatable.
__device__ inline void remember(Dictionary &d, Slots slots, int at, bool active) {
    const uint16_t place = uint16_t(at + HISTORY + 1);
    bool three = active, five = active;
    do {
        if (three)
            d.places[slots.of_three] = place;
        if (five)
            d.places[slots.of_five] = place;
        __syncwarp();
        three = three && d.places[slots.of_three] < place;
        five = five && d.places[slots.of_five] < place;
        __syncwarp();
    } while (__any_sync(ALL_LANES, three || five));
}

// Prices the literals by how often they occur, and enters the history.
__device__ inline void prepare(const Segment &s, Dictionary &d) {
    for (int i = lane_index(); i < int(sizeof d.places / (sizeof(uint4))); i += WARP)
        reinterpret_cast<uint4 *>(d.places)[i] = {};
#pragma unroll 4
    for (int i = lane_index(); 4 * i < s.size; i += WARP) {
        const uint32_t word = __ldg(reinterpret_cast<const uint32_t *>(s.bytes) + i);
        for (int shift = 0; shift < 32; shift += 8)
            atomicAdd(&s.histogram[word >> shift & 0xff], 1u);
    }
    __syncwarp();
    for (int byte = lane_index(); byte < 256; byte += WARP) {
        const float bits = log2f(float(s.size) / (float(s.histogram[byte]) + 0.5f));
        d.costs[byte] = uint8_t(max(BIT, int(BIT * bits)));
        s.histogram[byte] = 0;
    }
    __syncwarp();
    uint64_t bytes = s.eight(lane_index() - s.history);
    for (int at = lane_index() - s.history; at < 0; at += WARP) {
        const Slots slots(bytes);
        bytes = s.eight(at + WARP);
        remember(d, slots, at, true);
    }
}

struct Match {
    int length = 1, distance = 0, gain = 0; // a literal, until something is better
};

__device__ inline Match best_match(const Segment &s, const Dictionary &d, int at, uint64_t bytes,
                                   Slots slots) {
    uint32_t costs[2] = {}; // of the eight bytes as literals
#pragma unroll
    for (int i = 0; i < PROBE; i++)
        costs[i / 4] |= uint32_t(d.costs[uint8_t(bytes >> 8 * i)]) << 8 * (i % 4);
    const int sources[] = {at - 1, d.places[slots.of_three] - HISTORY - 1,
                           d.places[slots.of_five] - HISTORY - 1};
    Match best;
#pragma unroll
    for (const int source : sources) {
        const uint64_t different = bytes ^ s.eight(max(source, -s.history));
        const int length = min(different ? (__ffsll(different) - 1) / 8 : PROBE, s.size - at);
        const uint64_t counted = 0x0101010101010101 >> 8 * (PROBE - max(length, 1));
        const int gain = int(__dp4a(costs[0], uint32_t(counted),
                                    __dp4a(costs[1], uint32_t(counted >> 32), 0u))) -
                         MATCH_COST - BIT * max(0, 30 - __clz(at - source));
        if (source >= -s.history && length >= SHORTEST_MATCH && gain > best.gain)
            best = {length, at - source, gain};
    }
    return best;
}

// How long a match is whose first PROBE bytes are known to agree.
__device__ inline int extend(const Segment &s, int at, int distance) {
    const int own = at + PROBE + 8 * lane_index();
    const uint64_t different = s.eight(own) ^ s.eight(own - distance);
    const int first = __ffs(__ballot_sync(ALL_LANES, different != 0)) - 1;
    const int end = __shfl_sync(ALL_LANES, own + (__ffsll(different) - 1) / 8, first);
    return min(first < 0 ? LONGEST_MATCH : min(end - at, LONGEST_MATCH), s.size - at);
}

// A bit for each lane that is reached from lane 0 by going on to `next`.
__device__ inline uint32_t follow(int next) {
    uint32_t reached = 1u << lane_index();
#pragma unroll
    for (int steps = 1; steps < WARP; steps *= 2) {
        const uint32_t further = __shfl_sync(ALL_LANES, reached, next);
        const int beyond = __shfl_sync(ALL_LANES, next, next);
        reached |= next < WARP ? further : 0;
        next = next < WARP ? beyond : next;
    }
    return __shfl_sync(ALL_LANES, reached, 0);
}

// Returns the number of tokens.
__device__ inline int parse_matches(const Segment &s, Dictionary &d) {
    prepare(s, d);
    int count = 0;
    for (int start = 0; start < s.size;) {
        const int lane = lane_index(), at = start + lane;
        const uint64_t bytes = s.eight(at);
        const Slots slots(bytes);
        Match m = best_match(s, d, at, bytes, slots);
        const int rival = __shfl_down_sync(ALL_LANES, m.gain << 4 | m.length, 1);
        if (rival >> 4 > m.gain + LAZY_MARGIN && (rival & 15) >= m.length)
            m = Match();

        // The path stops at a match that may be longer than it looks.
        const uint32_t path =
            follow(m.length == PROBE || at + m.length >= s.size ? WARP : lane + m.length);
        const int last = 31 - __clz(path), distance = __shfl_sync(ALL_LANES, m.distance, last);
        int length = __shfl_sync(ALL_LANES, m.length, last);
        if (length == PROBE)
            length = extend(s, start + last, distance);

        const uint32_t matches = path & __ballot_sync(ALL_LANES, m.distance > 0);
        const uint32_t before = (1u << lane) - 1;
        const int index = count + __popc(path & before) + __popc(matches & before);
        if (path >> lane & 1)
            s.put(index,
                  m.distance ? length_token(lane == last ? length : m.length) : uint8_t(bytes));
        if (matches >> lane & 1)
            s.put(index + 1, distance_token(m.distance));
        count += __popc(path) + __popc(matches);
        __syncwarp();
        remember(d, slots, at, lane < last + length);
        start += last + length;
    }
    return count;
}
