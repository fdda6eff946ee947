// One thread's work on a block of 4 by 4. The way forward is in floats, since any levels are valid.
// The way back is the decoder's to the bit, since later blocks are predicted from it.
#pragma once

#include "kernels/codecs/webp/stages.cuh"

// The place, row by row, of each coefficient in the stream.
__device__ constexpr int place_in_block(int index) {
    return int(0xfeb7adc963258410 >> 4 * index & 15);
}

// Adding this rounds a small float to a whole number, and leaves that in the low bits. It is
// quicker than the conversions.
constexpr float ROUNDER = 0x1.8p23f;

__device__ inline int whole(float value) {
    return int(__float_as_uint(value + ROUNDER) - __float_as_uint(ROUNDER));
}

// The cosine transform, and for the DC of 16 blocks Walsh and Hadamard's, which differs only in the
// factors of its odd terms.
enum Transform { COSINE, WALSH };

template <Transform Kind> __device__ void forward_line(float *v, int step) {
    constexpr float LARGE = Kind == COSINE ? 1.306563f : 1, SMALL = Kind == COSINE ? 0.541196f : 1;
    const float outer = v[0] + v[3 * step], inner = v[step] + v[2 * step];
    const float wide = v[0] - v[3 * step], narrow = v[step] - v[2 * step];
    v[0] = outer + inner;
    v[step] = fmaf(LARGE, wide, SMALL * narrow);
    v[2 * step] = outer - inner;
    v[3 * step] = fmaf(SMALL, wide, -LARGE * narrow);
}

// It leaves twice the format's coefficients, and so 16 times the energy.
template <Transform Kind> __device__ void forward(float (&v)[16]) {
#pragma unroll
    for (int i = 0; i < 4; i++)
        forward_line<Kind>(v + 4 * i, 1);
#pragma unroll
    for (int i = 0; i < 4; i++)
        forward_line<Kind>(v + i, 4);
}

template <Transform Kind> __device__ void inverse_line(int *v, int step) {
    const auto large = [](int a) {
        return Kind == COSINE ? a + (a * 20091 >> 16) : a;
    };
    const auto small = [](int a) {
        return Kind == COSINE ? a * 35468 >> 16 : a;
    };
    const int sum = v[0] + v[2 * step], difference = v[0] - v[2 * step];
    const int outer = large(v[step]) + small(v[3 * step]);
    const int inner = small(v[step]) - large(v[3 * step]);
    v[0] = sum + outer;
    v[step] = difference + inner;
    v[2 * step] = difference - inner;
    v[3 * step] = sum - outer;
}

template <Transform Kind> __device__ void inverse(int (&v)[16]) {
    v[0] += Kind == COSINE ? 4 : 3;
#pragma unroll
    for (int i = 0; i < 4; i++)
        inverse_line<Kind>(v + i, 4);
#pragma unroll
    for (int i = 0; i < 4; i++)
        inverse_line<Kind>(v + 4 * i, 1);
#pragma unroll
    for (int &each : v)
        each >>= 3;
}

struct Cost {
    float error, bits; // the first is squared
};

// A model of a block's bits: for each level, for each doubling of one, and for each place up to the
// last. It was fitted for the smallest files of four photographs, as were the biases, by which a
// size must pass the middle of a step to be rounded up.
constexpr float LEVEL_BITS = 1.5f, OCTAVE_BITS = 3, PLACE_BITS = 1.1f;
constexpr float BIAS = 0.06f, BIAS_BY_PLACE = 0.008f;

// Turns what `forward` gives into levels, from coefficient `First` on. A block whose levels are not
// worth their bits gets none.
template <int First> __device__ Cost quantise(float (&v)[16], Steps steps, float lambda) {
    const float dc_scale = 0.5f / steps.dc, ac_scale = 0.5f / steps.ac;
    float error = 0, energy = 0, bits = 0, count = 0;
    uint32_t octaves = 0;
#pragma unroll
    for (int i = First; i < 16; i++) {
        float &own = v[place_in_block(i)];
        const float exact =
            fmaf(fabsf(own), i ? ac_scale : dc_scale, -BIAS - float(i) * BIAS_BY_PLACE);
        const float level = (exact + ROUNDER) - ROUNDER;
        const float miss = fmaf(level, -2 * (i ? steps.ac : steps.dc), fabsf(own));
        error = fmaf(miss, miss, error);
        energy = fmaf(own, own, energy);
        count += fminf(level, 1);
        octaves += __float_as_uint(fmaxf(level, 1)) - __float_as_uint(1); // about log2, << 23
        bits = level > 0 ? PLACE_BITS * float(i + 1 - First) + 1 : bits;
        own = copysignf(level, own);
    }
    bits += LEVEL_BITS * count + OCTAVE_BITS * 0x1p-23f * float(octaves);
    const bool is_worth_it = (energy - error) / 16 > lambda * bits;
#pragma unroll
    for (int i = First; i < 16; i++)
        v[i] = is_worth_it ? v[i] : 0;
    return is_worth_it ? Cost{error / 16, bits} : Cost{energy / 16, 0};
}

// Stores levels, and gives the coefficients that the decoder makes of them.
__device__ inline void dequantise(const float (&levels)[16], Steps steps, Levels &stored,
                                  int (&to)[16]) {
    const int dc = whole(steps.dc), ac = whole(steps.ac);
    Levels own;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        const int level = whole(levels[place_in_block(i)]);
        own.each[i] = int16_t(level);
        to[place_in_block(i)] = level * (i ? ac : dc);
    }
    stored = own;
}

// Decoded samples, with the row above, which goes on for four more, and the column to the left.
struct alignas(4) Canvas {
    static constexpr int PITCH = 28;
    uint8_t samples[17 * PITCH];

    __device__ uint8_t &at(int x, int y) {
        return samples[(y + 1) * PITCH + x + 4];
    }
    __device__ uint32_t four(int x, int y) {
        uint32_t word;
        memcpy(&word, __builtin_assume_aligned(&at(x, y), 4), 4);
        return word;
    }
    __device__ void set_four(int x, int y, uint32_t word) {
        memcpy(__builtin_assume_aligned(&at(x, y), 4), &word, 4);
    }
};

// Paints the block at (x, y) as the decoder will.
__device__ inline void reconstruct(int (&coefficients)[16], const float (&predicted)[16],
                                   Canvas &canvas, int x, int y) {
    inverse<COSINE>(coefficients);
#pragma unroll
    for (int row = 0; row < 4; row++) {
        uint32_t word = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int value = whole(predicted[4 * row + i]) + coefficients[4 * row + i];
            word |= uint32_t(SM_CLAMP(value, 0, 255)) << 8 * i;
        }
        canvas.set_four(x, y + row, word);
    }
}
