// Alpha, as the green of a lossless WebP stream (RFC 9649). A token is a sample, or a run that
// copies the sample to the left or the row above. The plane is tried as it is, which suits
// cut-outs, and less its gradient's prediction, which suits shadows. A warp parses each stretch.
#include <algorithm>

#include "kernels/codecs/webp/stages.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

constexpr int STRETCH = 4096 /* the longest run */, FIRST_RUN = 256;

struct Token {
    uint32_t symbol;
    uint32_t extra = 0,
             extra_bits = 0; // the rest of a run's length, and then whether it is from the left
};

__host__ __device__ inline uint32_t extra_bits_of(int symbol) {
    return symbol < FIRST_RUN ? 0 : 1 + SM_MAX(symbol - FIRST_RUN - 2, 0) / 2;
}

__device__ Token token_of_run(uint32_t length, bool from_left) {
    const uint32_t value = length - 1, bits = SM_MAX(30 - __clz(value), 0);
    return {FIRST_RUN + 2 * bits + (value >> bits), value % (1 << bits) | from_left << bits,
            bits + 1};
}

// 0 for a run that is too short.
__device__ int run_at(const uint8_t *plane, int at, int end, int distance, int shortest) {
    if (at < distance || at + shortest > end)
        return 0;
    for (int i = at; i < at + shortest; i++)
        if (plane[i] != plane[i - distance])
            return 0;
    for (int length = shortest;; length += WARP) {
        const int i = at + length + lane_index();
        if (const uint32_t ends =
                __ballot_sync(ALL_LANES, i >= end || plane[i] != plane[i - distance]))
            return length + __ffs(ends) - 1;
    }
}

// Only the first thread is given the tokens. Filtered samples are cheap, so a run must save more.
template <class Take> __device__ void parse(const Encoding &e, int filter, int stretch, Take take) {
    const uint8_t *plane = e.alpha[filter];
    const int end = min((stretch + 1) * STRETCH, e.width * e.height);
    const int shortest = filter ? 12 : 4;
    for (int at = stretch * STRETCH; at < end;) {
        const int left = run_at(plane, at, end, 1, shortest),
                  above = run_at(plane, at, end, e.width, shortest);
        const int length = max(left, above);
        if (lane_index() == 0)
            take(length ? token_of_run(length, left >= above) : Token{plane[at]});
        at += max(length, 1);
    }
}

__global__ void __launch_bounds__(WARP) webp_count_alpha(const __grid_constant__ Encoding e) {
    __shared__ uint32_t counts[ALPHA_SYMBOLS];
    const int filter = blockIdx.x % ALPHA_FILTERS;
    for (int i = threadIdx.x; i < ALPHA_SYMBOLS; i += WARP)
        counts[i] = 0;
    __syncwarp();
    if (e.counts->is_translucent)
        parse(e, filter, blockIdx.x / ALPHA_FILTERS, [&](Token t) { counts[t.symbol]++; });
    __syncwarp();
    for (int i = threadIdx.x; i < ALPHA_SYMBOLS; i += WARP)
        if (counts[i])
            atomicAdd(&e.counts->alpha[filter][i], counts[i]);
}

// A prefix code, whose bits are in the order in which they are written.
struct Code {
    uint16_t bits[ALPHA_SYMBOLS];
    uint8_t lengths[ALPHA_SYMBOLS];
};

// What comes before the tokens.
struct Head {
    uint32_t words[72], bits;

    void put(uint32_t value, int count) {
        for (int i = 0; i < count; i++, bits++)
            words[bits / 32] |= (value >> i & 1) << bits % 32;
    }
};

struct Stream {
    Head head;
    Code code;
    int filter;
    uint32_t *turns, *words; // these begin as zeros, and so do the posts
    uint64_t *posts;
};

__global__ void __launch_bounds__(WARP)
    webp_write_alpha(const __grid_constant__ Encoding e, const __grid_constant__ Stream s) {
    const int stretch = int(take_turn(s.turns));
    for (uint32_t i = threadIdx.x; stretch == 0 && 32 * i < s.head.bits; i += WARP)
        atomicOr(s.words + i, s.head.words[i]);
    uint32_t bits = 0;
    parse(e, s.filter, stretch, [&](Token t) { bits += s.code.lengths[t.symbol] + t.extra_bits; });
    uint64_t at = s.head.bits + sum_of_earlier_turns(s.posts, stretch, bits);
    parse(e, s.filter, stretch, [&](Token t) {
        const int length = s.code.lengths[t.symbol];
        const uint64_t placed = uint64_t(s.code.bits[t.symbol] | t.extra << length) << at % 32;
        atomicOr(s.words + at / 32, uint32_t(placed));
        if (placed >> 32)
            atomicOr(s.words + at / 32 + 1, uint32_t(placed >> 32));
        at += length + t.extra_bits;
    });
}

// Huffman's lengths, for counts that are raised to at least `floor`. Returns the longest. The first
// two symbols always get a code, since a code of one symbol is a special case in the format.
int find_lengths(const uint32_t *counts, int symbols, uint32_t floor, uint8_t *lengths) {
    std::pair<int64_t, int> heap[ALPHA_SYMBOLS]; // a node's weight, negated
    int parents[2 * ALPHA_SYMBOLS] = {}, size = 0, longest = 0;
    for (int i = 0; i < symbols; i++)
        if (counts[i] || i < 2)
            heap[size++] = {-int64_t(SM_MAX(counts[i], floor)), i};
    std::make_heap(heap, heap + size);
    for (int node = symbols; size > 1; node++) {
        std::pop_heap(heap, heap + size--);
        std::pop_heap(heap, heap + size);
        parents[heap[size].second] = parents[heap[size - 1].second] = node;
        heap[size - 1] = {heap[size].first + heap[size - 1].first, node};
        std::push_heap(heap, heap + size);
    }
    for (int i = 0; i < symbols; i++) {
        lengths[i] = 0;
        for (int node = parents[i]; node; node = parents[node])
            longest = std::max<int>(longest, ++lengths[i]);
    }
    return longest;
}

Code code_for(const uint32_t *counts, int symbols, int longest) {
    Code code = {};
    for (uint32_t floor = 1; find_lengths(counts, symbols, floor, code.lengths) > longest;)
        floor *= 2;
    for (int length = 1, next = 0; length <= longest; length++, next *= 2)
        for (int i = 0; i < symbols; next += code.lengths[i++] == length)
            for (int bit = 0; code.lengths[i] == length && bit < length; bit++)
                code.bits[i] = uint16_t(code.bits[i] << 1 | (next >> bit & 1));
    return code;
}

Head head_for(const Code &code, int filter) {
    constexpr int LOSSLESS = 1, GRADIENT = 3 << 2;
    constexpr int ORDER[] = {17, 18, 0, 1, 2, 3, 4, 5, 16, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    uint32_t counts[SM_COUNT(ORDER)] = {};
    for (const uint8_t length : code.lengths)
        counts[length]++;
    const Code of_lengths = code_for(counts, SM_COUNT(ORDER), 7);
    Head head = {};
    head.put(LOSSLESS | filter * GRADIENT, 8);
    head.put(0, 3); // no transform, no colour cache, and one set of codes
    head.put((SM_COUNT(ORDER) - 4) << 1, 5);
    for (const int length : ORDER)
        head.put(of_lengths.lengths[length], 3);
    head.put(0, 1); // every symbol's length follows
    for (const uint8_t length : code.lengths)
        head.put(of_lengths.bits[length], of_lengths.lengths[length]);
    head.put(0x111, 12); // red, blue and alpha have one symbol each
    head.put(0x13, 12);  // distances have two: above, and left
    return head;
}

size_t stretches_of(const Encoding &e) {
    return SM_CEIL_DIV(size_t(e.width) * e.height, STRETCH);
}

} // namespace

void count_alpha(sm_lane *lane, const Encoding &e) {
    const size_t blocks = ALPHA_FILTERS * stretches_of(e);
    launch(lane, webp_count_alpha, Grid{blocks, WARP}.doing(256.0 * STRETCH * double(blocks)), e);
}

sm_bytes write_alpha(sm_lane *lane, const Encoding &e, const Counts &counts) {
    Stream best = {};
    size_t fewest = SIZE_MAX;
    for (int filter = 0; filter < ALPHA_FILTERS; filter++) {
        const Code code = code_for(counts.alpha[filter], ALPHA_SYMBOLS, 15);
        const Head head = head_for(code, filter);
        size_t bits = head.bits;
        for (int i = 0; i < ALPHA_SYMBOLS; i++)
            bits += size_t(counts.alpha[filter][i]) * (code.lengths[i] + extra_bits_of(i));
        if (bits < fewest)
            best = {head, code, filter};
        fewest = SM_MIN(fewest, bits);
    }
    const size_t stretches = stretches_of(e), cleared = 8 * (stretches + 2) + fewest / 8;
    if (!(best.posts = static_cast<uint64_t *>(sm_lane_alloc(lane, cleared))))
        return {};
    best.turns = reinterpret_cast<uint32_t *>(best.posts + stretches);
    best.words = best.turns + 1;
    sm_lane_fill(lane, best.posts, 0, cleared);
    launch(lane, webp_write_alpha, Grid{stretches, WARP}.doing(512.0 * STRETCH * double(stretches)),
           e, best);
    return {reinterpret_cast<uint8_t *>(best.words), SM_CEIL_DIV(fewest, 8)};
}
