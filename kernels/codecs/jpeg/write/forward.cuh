// From pixels to quantised coefficients, in the integer arithmetic of libjpeg-turbo's encoder.
#pragma once

#include "kernels/codecs/jpeg/frame.h"
#include "kernels/primitives/flatten.h"
#include "kernels/runtime/cuda/launch.cuh"

// Four pixels of a row from a multiple of 4 on, each as red | green << 8 | blue << 16, or as grey.
// The last column and row repeat beyond the picture.
template <int Colours>
__device__ void load_four(const sm_image &image, int x, int y, uint32_t *to) {
    const sm_shape shape = image.shape;
    const uint8_t *row = sm_row(&image, min(y, shape.height - 1));
    if (x + 4 <= shape.width && sm_pixel_size(shape) == Colours) {
        const auto *words = reinterpret_cast<const uint32_t *>(row + x * Colours);
        const uint32_t a = __ldg(words), b = __ldg(words + Colours / 2),
                       c = __ldg(words + Colours - 1);
        to[0] = a;
        to[1] = Colours == 1 ? a >> 8 : __funnelshift_r(a, b, 24);
        to[2] = Colours == 1 ? a >> 16 : __funnelshift_r(b, c, 16);
        to[3] = Colours == 1 ? a >> 24 : c >> 8;
        return;
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        to[i] = 0;
#pragma unroll 1
        for (int c = 0; c < Colours; c++)
            to[i] |= sm_reduced_sample(row, shape, SM_U8, min(x + i, shape.width - 1), c) << 8 * c;
    }
}

// Y, Cb or Cr.
__device__ inline int component_of(uint32_t pixel, int component) {
    const int r = pixel & 0xff, g = pixel >> 8 & 0xff, b = pixel >> 16 & 0xff;
    constexpr int CENTRE = (128 << 16) + 32767;
    return (component == 0   ? 19595 * r + 38470 * g + 7471 * b + 32768
            : component == 1 ? 32768 * b - 11059 * r - 21709 * g + CENTRE
                             : 32768 * r - 27439 * g - 5329 * b + CENTRE) >>
           16;
}

// The Loeffler, Ligtenberg and Moschytz transform of v[0], v[Step]..., with constants of 13 bits.
template <int Step, int Shift> __device__ void transform(int *v) {
    int sums[4], differences[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        sums[i] = v[i * Step] + v[(7 - i) * Step];
        differences[i] = v[i * Step] - v[(7 - i) * Step];
    }
    const int ends = sums[0] + sums[3], middles = sums[1] + sums[2];
    const int outer = sums[0] - sums[3], inner = sums[1] - sums[2], turned = (outer + inner) * 4433;
    const auto [a, b, c, d] = differences;
    const int all = (a + b + c + d) * 9633, ad = (a + d) * 7373, bc = (b + c) * 20995;
    const int ac = all - (a + c) * 3196, bd = all - (b + d) * 16069;
    const int scaled[8] = {(ends + middles) * 8192, a * 12299 - ad + ac,     turned + outer * 6270,
                           b * 25172 - bc + bd,     (ends - middles) * 8192, c * 16819 - bc + ac,
                           turned - inner * 15137,  d * 2446 - ad + bd};
#pragma unroll
    for (int i = 0; i < 8; i++)
        v[i * Step] = (scaled[i] + (1 << (Shift - 1))) >> Shift;
}

// Division by a quantiser, rounded to nearest. The transform leaves a factor of 8.
struct Divisor {
    uint32_t half, reciprocal;

    static Divisor of(uint32_t quantiser) {
        return {4 * quantiser, UINT32_MAX / (8 * quantiser) + 1};
    }
    __device__ int divide(int value) const {
        const int size = int(__umulhi(abs(value) + half, reciprocal));
        return value < 0 ? -size : size;
    }
};

__device__ inline void quantise(const uint32_t *samples, const Divisor *divisors, int *zigzag) {
    const uint8_t order[SM_JPEG_BLOCK] = SM_JPEG_ZIGZAG;
    int v[SM_JPEG_BLOCK];
#pragma unroll
    for (int i = 0; i < SM_JPEG_BLOCK; i++)
        v[i] = int(samples[i / 4] >> 8 * (i % 4) & 0xff) - 128;
#pragma unroll
    for (int row = 0; row < 8; row++)
        transform<1, 11>(v + 8 * row);
#pragma unroll
    for (int column = 0; column < 8; column++)
        transform<8, 15>(v + column);
#pragma unroll
    for (int i = 0; i < SM_JPEG_BLOCK; i++)
        zigzag[order[i]] = divisors[i].divide(v[i]);
}
