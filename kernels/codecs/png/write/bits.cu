// Writes the zlib stream. A block takes a group and a warp a segment; prefix sums of the sizes give
// each lane the bit at which its tokens begin.
#include "kernels/codecs/png/write/deflate.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

constexpr int THREADS = GROUP * WARP;
constexpr uint32_t ZLIB_HEADER = 0x0178, ZLIB_HEADER_BITS = 16;

// Neighbours share words, so bits are ORed into a stream of zeros.
class Writer {
    uint32_t *word;
    uint64_t pending = 0;
    int count;

  public:
    __device__ Writer(uint32_t *stream, uint64_t bit)
        : word(stream + bit / 32), count(int(bit % 32)) {}
    __device__ ~Writer() {
        if (pending)
            atomicOr(word, uint32_t(pending));
    }
    __device__ void put(uint32_t bits, int length) {
        pending |= uint64_t(bits) << count;
        count += length;
        if (count >= 32) {
            atomicOr(word++, uint32_t(pending));
            pending >>= 32;
            count -= 32;
        }
    }
};

__device__ void write_segment(const Deflation &d, const Code *codes, size_t segment, uint64_t at) {
    constexpr int EACH = Vector<Token>::COUNT;
    const int count = d.token_counts[segment];
    for (int base = 0; base < count; base += WARP * EACH) {
        const int first = base + lane_index() * EACH;
        const auto tokens = first < count ? Vector<Token>::load(reinterpret_cast<const uint8_t *>(
                                                d.tokens + segment * SEGMENT + first))
                                          : Vector<Token>{};
        uint32_t bits[EACH];
        int lengths[EACH], sum = 0;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            const bool real = first + i < count;
            const Symbol symbol = symbol_of(real ? tokens.samples[i] : 0);
            const Code code = real ? codes[symbol.index] : Code{};
            bits[i] = code.bits | symbol.extra << code.length;
            sum += lengths[i] = code.length + symbol.extra_bits;
        }
        const Prefix<int> place = warp_prefix(sum);
        Writer writer(d.zlib, at + place.before);
#pragma unroll
        for (int i = 0; i < EACH; i++)
            writer.put(bits[i], lengths[i]);
        at += place.total;
    }
}

__device__ uint32_t adler_32(const Deflation &d) {
    const uint32_t low = uint32_t((1 + d.totals->bytes) % SM_ADLER_MODULUS);
    const uint32_t high = uint32_t((d.size + d.totals->weighted) % SM_ADLER_MODULUS);
    return high << 16 | low;
}

__global__ void __launch_bounds__(THREADS) png_write_groups(Deflation d) {
    __shared__ Code codes[SYMBOLS];
    const int index = blockIdx.x, own = threadIdx.x;
    const Group &group = d.codes[index];
    for (int i = own; i < SYMBOLS; i += THREADS)
        codes[i] = group.codes[i];
    uint64_t earlier = 0;
    for (int i = own; i < index; i += THREADS)
        earlier += d.group_bits[i];
    const uint64_t start = ZLIB_HEADER_BITS + block_prefix(earlier).total;
    const size_t end = SM_CEIL_DIV(start + d.group_bits[index], 8);
    if (end + 4 > size_t(d.segments) * SEGMENT_ROOM)
        return;

    if (32 * own < int(group.header_bits))
        Writer(d.zlib, start + 32 * own)
            .put(group.header[own], min(32, int(group.header_bits) - 32 * own));
    if (const int segment = index * GROUP + own / WARP; segment < d.segments)
        write_segment(d, codes, segment, start + group.starts[own / WARP]);
    if (own > 0)
        return;
    if (index == 0)
        Writer(d.zlib, 0).put(ZLIB_HEADER, ZLIB_HEADER_BITS);
    if (group.ends_block)
        Writer(d.zlib, start + group.starts[GROUP])
            .put(codes[END_OF_BLOCK].bits, codes[END_OF_BLOCK].length);
    if (index == d.groups - 1) {
        Writer(d.zlib, 8 * end).put(__byte_perm(adler_32(d), 0, 0x0123), 32);
        d.totals->size = end + 4;
    }
}

} // namespace

void write_bits(sm_lane *lane, const Deflation &d) {
    launch(lane, png_write_groups, {size_t(d.groups), THREADS}, d);
}
