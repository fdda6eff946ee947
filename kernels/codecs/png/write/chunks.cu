// Cuts the zlib stream into IDAT chunks. A block copies one and works out its CRC-32, which is
// linear: each word adds itself times x^32 for each word from there to the end.
#include "kernels/codecs/png/write/deflate.cuh"

namespace {

constexpr int THREADS = 512;
constexpr uint32_t IDAT = 0x54414449;

// Polynomials modulo the CRC's, with x^0 in the top bit.
__host__ __device__ constexpr uint32_t times_x(uint32_t a) {
    return a >> 1 ^ (a & 1 ? 0xedb88320 : 0);
}

__device__ uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
#pragma unroll
    for (int i = 31; i >= 0; i--, b = times_x(b))
        product ^= a >> i & 1 ? b : 0;
    return product;
}

struct Shifts {
    uint32_t by_words[THREADS + 1] = {}; // x^(32 * index)

    constexpr Shifts() {
        uint32_t power = 0x80000000;
        for (int i = 0; i <= 32 * THREADS; i++, power = times_x(power))
            if (i % 32 == 0)
                by_words[i / 32] = power;
    }
};

constexpr Shifts COMPUTED;
__device__ const Shifts SHIFTS = COMPUTED;

__global__ void __launch_bounds__(THREADS)
    png_frame_chunks(Deflation d, uint32_t *chunks, uint64_t *report) {
    __shared__ uint32_t combined;
    const size_t total = d.totals->size, start = size_t(blockIdx.x) * CHUNK_SIZE;
    if (thread_index() == 0)
        *report = total + SM_CEIL_DIV(total, CHUNK_SIZE) * CHUNK_FRAME;
    if (start >= total)
        return;
    const int size = int(SM_MIN(total - start, size_t(CHUNK_SIZE))), words = 1 + size / 4;
    const uint32_t *from = d.zlib + start / 4;
    uint32_t *to = chunks + size_t(blockIdx.x) * (CHUNK_SIZE + CHUNK_FRAME) / 4;
    if (threadIdx.x == 0)
        combined = 0;
    __syncthreads();

    // The chunk's name is word 0, and takes the CRC's initial ones.
    constexpr uint32_t STRIDE = COMPUTED.by_words[THREADS];
    uint32_t crc = 0;
    int i = threadIdx.x;
    for (; i < words; i += THREADS) {
        const uint32_t word = to[1 + i] = i ? from[i - 1] : IDAT;
        crc = multiply(crc, STRIDE) ^ (i ? word : ~word);
    }
    crc = crc ? multiply(crc, SHIFTS.by_words[words - (i - THREADS)]) : 0;
    crc = warp_reduce(crc, [](uint32_t a, uint32_t b) { return a ^ b; });
    if (lane_index() == 0)
        atomicXor(&combined, crc);
    __syncthreads();
    if (threadIdx.x > 0)
        return;

    to[0] = __byte_perm(size, 0, 0x0123);
    auto *tail = reinterpret_cast<uint8_t *>(to + 1 + words);
    crc = combined;
    for (int at = size & -4; at < size; at++) {
        crc ^= *tail++ = reinterpret_cast<const uint8_t *>(from)[at];
        for (int bit = 0; bit < 8; bit++)
            crc = times_x(crc);
    }
    for (int shift = 24; shift >= 0; shift -= 8)
        *tail++ = uint8_t(~crc >> shift);
}

} // namespace

void frame_chunks(sm_lane *lane, const Deflation &d, uint32_t *chunks, uint64_t *size) {
    launch(lane, png_frame_chunks,
           {SM_CEIL_DIV(size_t(d.segments) * SEGMENT_ROOM, CHUNK_SIZE), THREADS}, d, chunks, size);
}
