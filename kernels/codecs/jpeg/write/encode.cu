// The JPEG encoder: grey, 4:2:0 or 4:4:4, with the bytes that libjpeg-turbo would write.
//
// A thread block turns a stretch of MCUs into a string of bits, with a thread for each of their
// blocks. It also transforms the MCU before them, whose DC values theirs are coded against. Two
// more launches join the strings: one counts the bytes that need stuffing, and one writes.
#include "kernels/codecs/jpeg/jpeg_cuda.h"
#include "kernels/codecs/jpeg/write/forward.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

constexpr int THREADS = 192;
constexpr int STRETCH_WORDS = THREADS * 53; // a coefficient takes at most 26 bits
constexpr int FILE_ROOM = 96; // bytes for each block; only noise at quality 100 nears it
constexpr int DC = 256, END_OF_BLOCK = 0, SIXTEEN_ZEROS = 0xf0;

struct Tables { // of Y, and of Cb and Cr
    Divisor divisors[2][SM_JPEG_BLOCK];
    uint32_t codes[2][DC + 16]; // by symbol: bits << 5 | length
};

struct Stretches {
    uint32_t *words;          // STRETCH_WORDS for each; the first bit is the highest
    uint32_t *bits, *stuffed; // how many each has, and how many of its bytes are 0xff
    int count;
};

// Neighbours share words, so bits are ORed into zeros.
class Writer {
    uint32_t *word;
    uint64_t pending = 0;
    int count;

  public:
    __device__ Writer(uint32_t *words, uint32_t bit) : word(words + bit / 32), count(bit % 32) {}
    __device__ ~Writer() {
        atomicOr(word, uint32_t(pending << (32 - count)));
    }
    __device__ void put(uint32_t bits, int length) {
        pending = pending << length | bits;
        count += length;
        if (count >= 32) {
            count -= 32;
            atomicOr(word++, uint32_t(pending >> count));
        }
    }
};

// Calls put(bits, length) for each of a block's codes, with its value.
template <class Put> __device__ void spell(const int *zigzag, const uint32_t *codes, Put put) {
    const auto put_value = [&](int symbol, int value) {
        const int size = 32 - __clz(abs(value));
        const uint32_t code = codes[symbol + size];
        put(code >> 5 << size | ((value - (value < 0)) & ((1 << size) - 1)), (code & 31) + size);
    };
    put_value(DC, zigzag[0]);
    int last = 0;
#pragma unroll
    for (int k = 1; k < SM_JPEG_BLOCK; k++) {
        if (zigzag[k] == 0)
            continue;
#pragma unroll 1
        for (; k > 16 && k - last > 16; last += 16)
            put_value(SIXTEEN_ZEROS, 0);
        put_value((k - last - 1) << 4, zigzag[k]);
        last = k;
    }
    if (last < SM_JPEG_BLOCK - 1)
        put_value(END_OF_BLOCK, 0);
}

using Samples = uint32_t[SM_JPEG_BLOCK / 4 + 1]; // padded against bank conflicts

__device__ uint32_t pack(int a, int b, int c, int d) {
    return uint8_t(a) | uint8_t(b) << 8 | uint8_t(c) << 16 | uint32_t(d) << 24;
}

// A block of a component that has a sample for each pixel.
template <int Colours>
__device__ void gather_block(const sm_image &image, int x, int y, int component, Samples &to) {
#pragma unroll 2
    for (int i = 0; i < SM_JPEG_BLOCK / 4; i++) {
        uint32_t p[4];
        load_four<Colours>(image, x + 4 * (i % 2), y + i / 2, p);
#pragma unroll
        for (int j = 0; Colours > 1 && j < 4; j++)
            p[j] = component_of(p[j], component);
        to[i] = pack(p[0], p[1], p[2], p[3]);
    }
}

// A warp reads an MCU of 4:2:0, and each lane four pixels of two rows.
__device__ void gather_halved(const sm_image &image, int left, int top, Samples *to) {
    const int column = lane_index() % 4, row = lane_index() / 4;
    const int x = left + 4 * column, y = top + 2 * row, last_pair = (image.shape.height - 1) & ~1;
    uint32_t p[2][4];
#pragma unroll
    for (int i = 0; i < 2; i++)
        load_four<3>(image, x, min(y, last_pair) + i, p[i]);
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const auto luma = [&](int at) {
            return component_of(y > last_pair ? p[1][at] : p[i][at], 0);
        };
        to[row / 4 * 2 + column / 2][(2 * row + i) % 8 * 2 + column % 2] =
            pack(luma(0), luma(1), luma(2), luma(3));
    }
#pragma unroll
    for (int c = 1; c < 3; c++) {
        int sums[2] = {1, 2}; // the rounding alternates
#pragma unroll
        for (int at = 0; at < 4; at++)
            sums[at / 2] += component_of(p[0][at], c) + component_of(p[1][at], c);
        reinterpret_cast<uint16_t *>(to[3 + c])[lane_index()] =
            uint16_t(sums[0] >> 2 | sums[1] >> 2 << 8);
    }
}

template <int Blocks> // to an MCU
__global__ void __launch_bounds__(THREADS)
    jpeg_encode_stretch(const __grid_constant__ Tables given, sm_image image, int across, int mcus,
                        Stretches s) {
    constexpr bool HALVED = Blocks == 6;
    constexpr int MCUS = THREADS / Blocks, SIDE = HALVED ? 16 : 8;
    __shared__ Tables tables;
    __shared__ Samples samples[THREADS];
    __shared__ int dcs[THREADS];
    __shared__ bool fillers[THREADS];
    for (int i = threadIdx.x; i < int(sizeof tables / 4); i += THREADS)
        reinterpret_cast<uint32_t *>(&tables)[i] = reinterpret_cast<const uint32_t *>(&given)[i];
    const int own = threadIdx.x, block = own % Blocks, before = int(blockIdx.x) * (MCUS - 1) - 1;
    const int mcu = before + own / Blocks, nearest = SM_CLAMP(mcu, 0, mcus - 1);
    const int x = nearest % across * SIDE + HALVED * (block % 2 * 8),
              y = nearest / across * SIDE + HALVED * (block / 2 * 8);
    if constexpr (!HALVED)
        gather_block<Blocks>(image, x, y, block, samples[own]);
    for (int i = own / WARP; HALVED && i < MCUS; i += THREADS / WARP) {
        const int at = SM_CLAMP(before + i, 0, mcus - 1);
        gather_halved(image, at % across * SIDE, at / across * SIDE, samples + i * Blocks);
    }
    __syncthreads();

    // Blocks of Y that only fill an MCU up are flat, with the DC value of the one before.
    const bool chroma = block >= (HALVED ? 4 : 1), real = own >= Blocks && mcu < mcus;
    const bool filler = !chroma && (x >= image.shape.width || y >= image.shape.height);
    int zigzag[SM_JPEG_BLOCK] = {};
    if (mcu >= 0 && !filler)
        quantise(samples[own], tables.divisors[chroma], zigzag);
    dcs[own] = zigzag[0];
    fillers[own] = filler;
    __syncthreads();
    uint32_t size = 0;
    if (real && !filler) {
        int previous = own - (chroma || !HALVED ? Blocks : block == 0 ? 3 : 1);
        while (fillers[previous])
            previous--;
        zigzag[0] -= dcs[previous];
    }
    if (real)
        spell(zigzag, tables.codes[chroma], [&](uint32_t, int length) { size += length; });

    const Prefix<uint32_t> place = block_prefix(size);
    uint32_t *words = s.words + size_t(blockIdx.x) * STRETCH_WORDS;
    for (uint32_t i = own; i < place.total / 32 + 3; i += THREADS)
        words[i] = 0;
    __syncthreads();
    if (own == 0)
        s.bits[blockIdx.x] = place.total;
    if (!real)
        return;
    Writer writer(words, place.before);
    spell(zigzag, tables.codes[chroma],
          [&](uint32_t bits, int length) { writer.put(bits, length); });
    if (mcu == mcus - 1 && block == Blocks - 1)
        writer.put(0x7f, 7); // to fill the last byte
}

__device__ uint64_t sum_before(const uint32_t *counts) {
    uint64_t sum = 0;
    for (unsigned i = threadIdx.x; i < blockIdx.x; i += THREADS)
        sum += counts[i];
    return block_prefix(sum).total;
}

// A block takes the bytes that begin in its stretch. Without `to` it only counts.
__global__ void __launch_bounds__(THREADS)
    jpeg_join_stretches(Stretches s, uint8_t *to, size_t room, uint64_t *report) {
    const bool last = int(blockIdx.x) == s.count - 1;
    const uint32_t *words = s.words + size_t(blockIdx.x) * STRETCH_WORDS, bits = s.bits[blockIdx.x];
    const uint64_t start = sum_before(s.bits);
    const uint64_t next = last ? 0 : uint64_t(words[STRETCH_WORDS]) << (32 - bits % 32);
    const auto word = [&](uint32_t i) {
        return words[i] | uint32_t(i == bits / 32 ? next >> 32 : i > bits / 32 ? next : 0);
    };
    const int skipped = int(-start % 8), bytes = (int(bits) - skipped + 7) / 8;
    uint64_t at = to ? SM_CEIL_DIV(start, 8) + sum_before(s.stuffed) : 0;
    for (int base = 0; base < bytes; base += 4 * THREADS) {
        const int i = base / 4 + threadIdx.x, valid = SM_CLAMP(bytes - 4 * i, 0, 4);
        const uint32_t four =
            valid ? uint32_t((uint64_t(word(i)) << 32 | word(i + 1)) << skipped >> 32) : 0;
        int size = valid;
        for (int j = 0; j < valid; j++)
            size += uint8_t(four >> (24 - 8 * j)) == 0xff;
        const Prefix<int> place = block_prefix(size);
        uint64_t own = at + place.before;
        at += place.total;
        for (int j = 0; to && at <= room && j < valid; j++)
            if ((to[own++] = uint8_t(four >> (24 - 8 * j))) == 0xff)
                to[own++] = 0;
    }
    if (threadIdx.x == 0 && !to)
        s.stuffed[blockIdx.x] = uint32_t(at - bytes);
    if (threadIdx.x == 0 && to && last)
        *report = at <= room ? at : 0;
}

void list_codes(uint32_t *codes, const sm_jpeg_code &given) {
    for (uint32_t length = 1, code = 0, index = 0; length <= 16; length++, code *= 2)
        for (int i = 0; i < given.counts[length]; i++)
            codes[given.symbols[index++]] = code++ << 5 | length;
}

Tables tables_of(const sm_jpeg_scan &scan) {
    Tables tables = {};
    for (int c = 0; c < SM_MIN(scan.frame.components, 2); c++) {
        for (int i = 0; i < SM_JPEG_BLOCK; i++)
            tables.divisors[c][i] = Divisor::of(scan.frame.quantisers[c][i]);
        list_codes(tables.codes[c] + DC, scan.codes[c][0]);
        list_codes(tables.codes[c], scan.codes[c][1]);
    }
    return tables;
}

} // namespace

sm_bytes sm_cuda_encode_jpeg(sm_lane *lane, const sm_image *image, const sm_jpeg_scan *scan) {
    const sm_jpeg_frame *f = &scan->frame;
    const int mcus = sm_jpeg_mcus(f), blocks = sm_jpeg_mcu_blocks(f);
    const size_t count = SM_CEIL_DIV(mcus, THREADS / blocks - 1);
    const size_t room = size_t(sm_jpeg_blocks(f)) * FILE_ROOM;
    const Stretches s = {allocate<uint32_t>(lane, count * STRETCH_WORDS),
                         allocate<uint32_t>(lane, count), allocate<uint32_t>(lane, count),
                         int(count)};
    uint8_t *file = allocate<uint8_t>(lane, room), *const nowhere = nullptr;
    uint64_t *size = &lane->mailbox->encoded_size;
    const Grid grid = {count, THREADS};
    with_constant<1, 3, 6>(blocks, [&](auto each) {
        launch(lane, jpeg_encode_stretch<decltype(each)::value>, grid, tables_of(*scan), *image,
               sm_jpeg_mcus_across(f), mcus, s);
    });
    launch(lane, jpeg_join_stretches, grid, s, nowhere, room, size);
    launch(lane, jpeg_join_stretches, grid, s, file, room, size);
    return {file, sm_lane_wait(lane) ? *size : 0};
}
