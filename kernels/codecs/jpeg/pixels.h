/* One thread's share of the way from coefficients to pixels, in the integer arithmetic that gives
 * libjpeg-turbo's default output: its accurate inverse DCT, triangle interpolation of chroma, and
 * 16-bit colour constants. It compiles for the host too. */
#pragma once

#include "kernels/codecs/jpeg/frame.h"

#ifdef __CUDA_ARCH__
#define SM_UNROLL _Pragma("unroll")
#else
#define SM_UNROLL
#endif

/* Y, Cb and Cr in whole MCUs. */
typedef struct {
    uint8_t *data[SM_JPEG_COMPONENTS];
    int strides[SM_JPEG_COMPONENTS];
} sm_jpeg_planes;

/* `bytes` has one for each sample of each block. */
SM_SHARED sm_jpeg_planes sm_jpeg_planes_in(const sm_jpeg_frame *f, uint8_t *bytes) {
    const size_t chroma = (size_t)sm_jpeg_mcus(f) * SM_JPEG_BLOCK,
                 luma = chroma * f->across * f->down;
    const int stride = 8 * sm_jpeg_mcus_across(f);
    const sm_jpeg_planes planes = {
        {bytes, bytes + luma, bytes + luma + (f->components > 1 ? chroma : 0)},
        {stride * f->across, stride, stride}};
    return planes;
}

/* The Loeffler, Ligtenberg and Moschytz transform of v[0], v[step]..., with constants of 13 bits.
 * Unsigned, so that a damaged file's overflow is defined. */
SM_SHARED void sm_jpeg_transform(uint32_t *v, int step, int shift) {
    const uint32_t rounding = 1U << (shift - 1), turned = (v[2 * step] + v[6 * step]) * 4433;
    const uint32_t sum = ((v[0] + v[4 * step]) << 13) + rounding;
    const uint32_t difference = ((v[0] - v[4 * step]) << 13) + rounding;
    const uint32_t outer = turned + v[2 * step] * 6270, inner = turned - v[6 * step] * 15137;
    const uint32_t even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};

    const uint32_t a = v[step], b = v[3 * step], c = v[5 * step], d = v[7 * step];
    const uint32_t all = (a + b + c + d) * 9633, ad = (a + d) * 7373, bc = (b + c) * 20995;
    const uint32_t ac = all - (a + c) * 3196, bd = all - (b + d) * 16069;
    const uint32_t odd[4] = {a * 12299 - ad + ac, b * 25172 - bc + bd, c * 16819 - bc + ac,
                             d * 2446 - ad + bd};
    SM_UNROLL
    for (int i = 0; i < 4; i++) {
        v[i * step] = (uint32_t)((int32_t)(even[i] + odd[i]) >> shift);
        v[(7 - i) * step] = (uint32_t)((int32_t)(even[i] - odd[i]) >> shift);
    }
}

/* Whether all 64 lie in [-bound, bound), which is a power of two. */
SM_SHARED bool sm_jpeg_within(const uint32_t *v, uint32_t bound) {
    uint32_t bits = 0;
    SM_UNROLL
    for (int i = 0; i < SM_JPEG_BLOCK; i++)
        bits |= v[i] + bound;
    return bits < 2 * bound;
}

/* Turns block `index` of the stream into its samples in `planes`. False if a value is beyond what
 * any picture gives: there libjpeg-turbo's own code paths overflow, each in its own way. */
SM_SHARED bool sm_jpeg_restore_block(const sm_jpeg_frame *f, int index, const int16_t *zigzag,
                                     const sm_jpeg_planes *planes) {
    const uint8_t order[SM_JPEG_BLOCK] = SM_JPEG_ZIGZAG;
    const int mcu = index / sm_jpeg_mcu_blocks(f), block = index % sm_jpeg_mcu_blocks(f);
    const int component = SM_MAX(0, block - f->across * f->down + 1);
    int x = mcu % sm_jpeg_mcus_across(f), y = mcu / sm_jpeg_mcus_across(f);
    if (component == 0) {
        x = x * f->across + block % f->across;
        y = y * f->down + block / f->across;
    }

    uint32_t v[SM_JPEG_BLOCK];
    SM_UNROLL
    for (int i = 0; i < SM_JPEG_BLOCK; i++)
        v[i] = (uint32_t)zigzag[order[i]] * f->quantisers[component][i];
    bool sound = sm_jpeg_within(v, 1 << 13);
    SM_UNROLL
    for (int column = 0; column < 8; column++)
        sm_jpeg_transform(v + column, 8, 11);
    sound &= sm_jpeg_within(v, 1 << 14);

    const int stride = planes->strides[component];
    uint8_t *corner = planes->data[component] + (size_t)8 * y * stride + 8 * x;
    SM_UNROLL
    for (int row = 0; row < 8; row++) {
        sm_jpeg_transform(v + 8 * row, 1, 18);
        uint64_t samples = 0;
        SM_UNROLL
        for (int i = 0; i < 8; i++)
            samples |= (uint64_t)SM_CLAMP((int32_t)v[8 * row + i] + 128, 0, 255) << 8 * i;
        *(uint64_t *)(corner + row * stride) = samples;
    }
    return sound && sm_jpeg_within(v, 512);
}

/* The sample next nearest to pixel `at`, of `size`, on an axis with `factor` pixels to a sample. */
SM_SHARED int sm_jpeg_neighbour(int at, int size, int factor) {
    return factor == 1 ? at : SM_CLAMP(at / 2 + (at & 1 ? 1 : -1), 0, (size - 1) / 2);
}

/* Three quarters of the nearest sample and one of the next, along each halved axis. The rounding
 * alternates from pixel to pixel. */
SM_SHARED int sm_jpeg_chroma(const sm_jpeg_frame *f, int across, int down, const uint8_t *plane,
                             int stride, sm_point p) {
    const int x = p.x >> (across - 1), x2 = sm_jpeg_neighbour(p.x, f->width, across);
    const uint8_t *row = plane + (size_t)(p.y >> (down - 1)) * stride;
    const uint8_t *row2 = plane + (size_t)sm_jpeg_neighbour(p.y, f->height, down) * stride;
    if (across == 2 && down == 2)
        return (9 * row[x] + 3 * (row2[x] + row[x2]) + row2[x2] + 8 - (p.x & 1)) >> 4;
    if (across == 2 || down == 2)
        return (3 * row[x] + row2[x2] + 1 + ((across == 2 ? p.x : p.y) & 1)) >> 2;
    return row[x];
}

/* The pixel at `p` of the stored picture, as red | green << 8 | blue << 16, or as grey. The frame's
 * `across` and `down` come apart from it, so that a kernel can make them constants. */
SM_SHARED uint32_t sm_jpeg_pixel(const sm_jpeg_frame *f, int across, int down,
                                 const sm_jpeg_planes *planes, sm_point p) {
    const int luma = planes->data[0][(size_t)p.y * planes->strides[0] + p.x];
    if (f->components == 1)
        return (uint32_t)luma;
    const int cb = sm_jpeg_chroma(f, across, down, planes->data[1], planes->strides[1], p) - 128;
    const int cr = sm_jpeg_chroma(f, across, down, planes->data[2], planes->strides[1], p) - 128;
    const int r = luma + ((91881 * cr + 32768) >> 16), b = luma + ((116130 * cb + 32768) >> 16);
    const int g = luma + ((32768 - 22554 * cb - 46802 * cr) >> 16);
    return (uint32_t)(SM_CLAMP(r, 0, 255) | SM_CLAMP(g, 0, 255) << 8 | SM_CLAMP(b, 0, 255) << 16);
}
