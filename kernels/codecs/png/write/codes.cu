// Dynamic Huffman codes (RFC 1951, 3.2.7). A block makes a group's, with a thread for each symbol.
#include "kernels/codecs/png/write/deflate.cuh"

namespace {

// Groups with few tokens join in one deflate block, so that headers don't outweigh their contents.
// Each of them works out the same codes for itself.
constexpr int MOST_JOINED = 32, JOINED_TOKENS = 24000;

constexpr int LENGTH_SYMBOLS = 19, REPEAT = 16, FEW_ZEROS = 17, MANY_ZEROS = 18;

// The depth of each leaf in a Huffman tree. The caller's symbol has `weight`, and `place` among the
// `used` ones from the lightest up.
//
// One thread joins the two lightest of two rising queues, over and over. The step has no branches:
// that is faster, and CUDA 13.0's assembler gets an index wrong in the form that has them.
__device__ int depth_of(uint32_t weight, int place, int used) {
    __shared__ uint32_t leaves[SYMBOLS], nodes[SYMBOLS];
    __shared__ uint16_t leaf_parents[SYMBOLS], node_parents[SYMBOLS];
    nodes[threadIdx.x] = ~0u;
    if (int(threadIdx.x) >= used)
        leaves[threadIdx.x] = ~0u;
    if (weight)
        leaves[place] = weight;
    __syncthreads();
    const int root = used - 2;
    for (int made = 0, leaf = 0; threadIdx.x == 0 && made <= root; made++) {
        const int node = 2 * made - leaf;
        const uint32_t a = leaves[leaf], b = leaves[leaf + 1], c = nodes[node], d = nodes[node + 1];
        nodes[made] = min(a, c) + min(max(a, c), min(b, d));
        // The two that are not taken get their parents later.
        leaf_parents[leaf] = leaf_parents[leaf + 1] = uint16_t(made);
        node_parents[node] = node_parents[node + 1] = uint16_t(made);
        leaf += (a <= d) + (b <= c);
    }
    __syncthreads();
    int depth = weight > 0;
    for (int node = weight ? leaf_parents[place] : root; node < root; node = node_parents[node])
        depth++;
    return depth;
}

// The sum of `term(key)` over the alphabet's keys.
template <class Term>
__device__ uint32_t sum_over(uint32_t own_key, int first, int size, Term term) {
    alignas(16) __shared__ uint32_t keys[SYMBOLS];
    __syncthreads();
    keys[threadIdx.x] = own_key;
    __syncthreads();
    uint32_t sum = 0;
    if (unsigned(threadIdx.x - first) < unsigned(size))
#pragma unroll 8
        for (int i = first; i < first + size; i++)
            sum += term(keys[i]);
    return sum;
}

// The caller's code in the alphabet of threads from `first` on; other threads get none.
__device__ Code make_code(uint32_t count, int first, int size, int longest) {
    const unsigned symbol = threadIdx.x - first;
    count = symbol < unsigned(size) ? count : 0;
    if (__syncthreads_count(count > 0) < 2 && symbol < 2)
        count = max(count, 1u); // inflaters want a complete code
    const int used = __syncthreads_count(count > 0);
    const uint32_t key = count ? count << 9 | symbol : ~0u;
    const int place = sum_over(key, first, size, [key](uint32_t other) { return other < key; });

    // Raising the rarest symbols' weights keeps their order and flattens the tree.
    int length;
    for (uint32_t least = 1 + (block_prefix(count).total >> (longest - 1));; least *= 2) {
        length = depth_of(count ? max(count, least) : 0, place, used);
        if (!__syncthreads_or(length > longest))
            break;
    }

    // A canonical code is the share of the code space that shorter and earlier codes take.
    const uint32_t order = length ? length << 9 | symbol : ~0u;
    const uint32_t taken = sum_over(order, first, size, [order](uint32_t other) {
        return other < order ? 0x80000000u >> ((other >> 9) - 1) : 0;
    });
    return {uint16_t(length ? __brev(taken) : 0), uint16_t(length)};
}

// How the caller's code length is written in the header; an index of -1 if a repeat covers it.
__device__ Symbol abbreviate(int length) {
    constexpr int COUNT = FIRST_DISTANCE + DISTANCES;
    __shared__ uint8_t lengths[SYMBOLS];
    const int own = threadIdx.x;
    lengths[own] = uint8_t(length);
    __syncthreads();
    if (own >= COUNT)
        return {-1, 0, 0};
    int begin = own, end = own + 1;
    while (begin > 0 && lengths[begin - 1] == length)
        begin--;
    while (end < COUNT && lengths[end] == length)
        end++;
    begin += length > 0; // what is repeated must be written once
    const int most = length ? 6 : 138, start = own - (own - begin) % most;
    const int covered = min(most, end - start);
    if (own < begin || covered < 3)
        return {length, 0, 0};
    if (own != start)
        return {-1, 0, 0};
    return length         ? Symbol{REPEAT, 2, uint32_t(covered - 3)}
           : covered < 11 ? Symbol{FEW_ZEROS, 3, uint32_t(covered - 3)}
                          : Symbol{MANY_ZEROS, 7, uint32_t(covered - 11)};
}

// Returns the header's size in bits.
__device__ uint32_t write_header(uint32_t *to, int length, bool final) {
    __shared__ uint32_t header[HEADER_WORDS], counts[LENGTH_SYMBOLS];
    __shared__ Code codes[LENGTH_SYMBOLS];
    const int own = threadIdx.x;
    const auto put = [](uint32_t at, uint32_t bits) {
        atomicOr(&header[at / 32], bits << at % 32);
        atomicOr(&header[at / 32 + 1], uint32_t(uint64_t(bits) << at % 32 >> 32));
    };
    if (own < HEADER_WORDS)
        header[own] = 0;
    if (own < LENGTH_SYMBOLS)
        counts[own] = 0;
    const Symbol symbol = abbreviate(length);
    if (symbol.index >= 0)
        atomicAdd(&counts[symbol.index], 1u);
    __syncthreads();
    const Code made = make_code(own < LENGTH_SYMBOLS ? counts[own] : 0, 0, LENGTH_SYMBOLS, 7);
    if (own < LENGTH_SYMBOLS)
        codes[own] = made;
    __syncthreads();

    constexpr int FIELDS = 17, PREAMBLE = FIELDS + 3 * LENGTH_SYMBOLS;
    if (own == 0)
        put(0, final | 2 << 1 | (FIRST_DISTANCE - 257) << 3 | (DISTANCES - 1) << 8 |
                   (LENGTH_SYMBOLS - 4) << 13);
    if (own < LENGTH_SYMBOLS) // in the order 16, 17, 18, 0, 8, 7, 9, 6 ... 1, 15
        put(FIELDS + 3 * own, codes[own < 3    ? 16 + own
                                    : own == 3 ? 0
                                    : own % 2  ? 9 - own / 2
                                               : 6 + own / 2]
                                  .length);
    const Code code = symbol.index >= 0 ? codes[symbol.index] : Code{};
    const Prefix<uint32_t> place = block_prefix(uint32_t(code.length + symbol.extra_bits));
    put(PREAMBLE + place.before, code.bits | symbol.extra << code.length);
    __syncthreads();
    if (own < HEADER_WORDS)
        to[own] = header[own];
    return PREAMBLE + place.total;
}

// The number of groups, a power of two, in the aligned stretch that this one is joined with.
__device__ int joined_groups(const Deflation &d) {
    const int segment = blockIdx.x / MOST_JOINED * MOST_JOINED * GROUP + threadIdx.x;
    const uint32_t tokens =
        threadIdx.x < MOST_JOINED * GROUP && segment < d.segments ? d.token_counts[segment] : 0;
    __shared__ uint32_t before[SYMBOLS];
    before[threadIdx.x] = block_prefix(tokens).before;
    __syncthreads();
    int joined = MOST_JOINED;
    for (; joined > 1; joined /= 2) {
        const int first = (blockIdx.x % MOST_JOINED & -joined) * GROUP;
        if (before[first + joined * GROUP] - before[first] <= JOINED_TOKENS)
            break;
    }
    return joined;
}

__global__ void __launch_bounds__(SYMBOLS) png_make_codes(Deflation d) {
    __shared__ uint32_t sizes[GROUP];
    const int symbol = threadIdx.x, index = blockIdx.x, joined = joined_groups(d);
    const int first = index & -joined, end = min(first + joined, d.groups);
    const auto count_in = [&](int segment) {
        return segment < d.segments ? d.histograms[size_t(segment) * SYMBOLS + symbol] : 0;
    };
    uint32_t count = symbol == END_OF_BLOCK;
#pragma unroll 8
    for (int segment = first * GROUP; segment < end * GROUP; segment++)
        count += count_in(segment);
    if (symbol < GROUP)
        sizes[symbol] = 0;

    const Code of_literal = make_code(count, 0, FIRST_DISTANCE, 15);
    const Code of_distance = make_code(count, FIRST_DISTANCE, DISTANCES, 15);
    const Code code = symbol < FIRST_DISTANCE ? of_literal : of_distance;
    Group &group = d.codes[index];
    group.codes[symbol] = code;
    uint32_t bits = index == first ? write_header(group.header, code.length, end == d.groups) : 0;

#pragma unroll
    for (int i = 0; i < GROUP; i++) {
        const uint32_t size =
            warp_sum(uint32_t(count_in(index * GROUP + i) * (code.length + extra_bits_of(symbol))));
        if (lane_index() == 0)
            atomicAdd(&sizes[i], size);
    }
    __syncthreads();
    if (symbol != END_OF_BLOCK)
        return;
    group.header_bits = bits;
    for (int i = 0; i < GROUP; bits += sizes[i++])
        group.starts[i] = bits;
    group.starts[GROUP] = bits;
    group.ends_block = index == end - 1;
    d.group_bits[index] = bits + (index == end - 1 ? code.length : 0);
}

} // namespace

void build_codes(sm_lane *lane, const Deflation &d) {
    launch(lane, png_make_codes, {size_t(d.groups), SYMBOLS}, d);
}
