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

/* A block's component, and its place there in blocks. */
typedef struct {
    int component, x, y;
} sm_jpeg_place;

SM_SHARED sm_jpeg_place sm_jpeg_place_of(const sm_jpeg_frame *f, int index) {
    const int mcu = index / sm_jpeg_mcu_blocks(f), block = index % sm_jpeg_mcu_blocks(f);
    sm_jpeg_place at = {SM_MAX(0, block - f->across * f->down + 1), mcu % sm_jpeg_mcus_across(f),
                        mcu / sm_jpeg_mcus_across(f)};
    if (at.component == 0) {
        at.x = at.x * f->across + block % f->across;
        at.y = at.y * f->down + block / f->across;
    }
    return at;
}

SM_SHARED void sm_jpeg_dequantise(uint32_t *v, const int16_t *zigzag, const uint16_t *quantisers) {
    const uint8_t order[SM_JPEG_BLOCK] = SM_JPEG_ZIGZAG;
    SM_UNROLL
    for (int i = 0; i < SM_JPEG_BLOCK; i++)
        v[i] = (uint32_t)zigzag[order[i]] * quantisers[i];
}

/* Turns block `index` of the stream into its samples in `planes`. False if a value is beyond what
 * any picture gives: there libjpeg-turbo's own code paths overflow, each in its own way. */
SM_SHARED bool sm_jpeg_restore_block(const sm_jpeg_frame *f, int index, const int16_t *zigzag,
                                     const sm_jpeg_planes *planes) {
    const sm_jpeg_place at = sm_jpeg_place_of(f, index);
    uint32_t v[SM_JPEG_BLOCK];
    sm_jpeg_dequantise(v, zigzag, f->quantisers[at.component]);
    bool sound = sm_jpeg_within(v, 1 << 13);
    SM_UNROLL
    for (int column = 0; column < 8; column++)
        sm_jpeg_transform(v + column, 8, 11);
    sound &= sm_jpeg_within(v, 1 << 14);

    const int stride = planes->strides[at.component];
    uint8_t *corner = planes->data[at.component] + (size_t)8 * at.y * stride + 8 * at.x;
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

enum { SM_JPEG_RUN = 8 }; /* pixels of a row that are made together */

SM_SHARED int sm_jpeg_byte(uint64_t bytes, int index) {
    return (int)(bytes >> 8 * index & 0xff);
}

/* The samples of a halved row under the run at `x`, and one more on each side. The samples at the
 * picture's edges are repeated. */
SM_SHARED void sm_jpeg_load_halved(const uint8_t *row, int x, int width, int samples[6]) {
    const int first = x / 2, last = (width - 1) / 2;
    const uint32_t four = *(const uint32_t *)(row + first);
    samples[0] = row[SM_MAX(first - 1, 0)];
    samples[5] = row[SM_MIN(first + 4, last)];
    SM_UNROLL
    for (int i = 0; i < 4; i++)
        samples[i + 1] = first + i <= last ? sm_jpeg_byte(four, i) : samples[5];
}

/* Three quarters of the nearest sample and one of the next, along each halved axis. The rounding
 * alternates from pixel to pixel. */
SM_SHARED void sm_jpeg_chroma(const sm_jpeg_frame *f, int across, int down, const uint8_t *plane,
                              int stride, sm_point p, int to[SM_JPEG_RUN]) {
    const int other =
        down == 1 ? p.y : SM_CLAMP(p.y / 2 + (p.y & 1 ? 1 : -1), 0, (f->height - 1) / 2);
    const uint8_t *row = plane + (size_t)(p.y >> (down - 1)) * stride;
    const uint8_t *next_row = plane + (size_t)other * stride;
    if (across == 1) {
        const uint64_t own = *(const uint64_t *)(row + p.x),
                       next = *(const uint64_t *)(next_row + p.x);
        SM_UNROLL
        for (int i = 0; i < SM_JPEG_RUN; i++)
            to[i] = down == 1
                        ? sm_jpeg_byte(own, i)
                        : (3 * sm_jpeg_byte(own, i) + sm_jpeg_byte(next, i) + 1 + (p.y & 1)) >> 2;
        return;
    }
    int own[6], next[6];
    sm_jpeg_load_halved(row, p.x, f->width, own);
    sm_jpeg_load_halved(next_row, p.x, f->width, next);
    SM_UNROLL
    for (int i = 0; i < SM_JPEG_RUN; i++) {
        const int a = i / 2 + 1, b = i & 1 ? a + 1 : a - 1;
        to[i] = down == 1
                    ? (3 * own[a] + own[b] + 1 + (i & 1)) >> 2
                    : (3 * (3 * own[a] + next[a]) + (3 * own[b] + next[b]) + 8 - (i & 1)) >> 4;
    }
}

/* The run that begins at `p` of the stored picture, whose x is a multiple of SM_JPEG_RUN. Each
 * pixel is red | green << 8 | blue << 16, or grey. The frame's `across` and `down` come apart from
 * it, so that a kernel can make them constants. */
SM_SHARED void sm_jpeg_run(const sm_jpeg_frame *f, int across, int down,
                           const sm_jpeg_planes *planes, sm_point p, uint32_t *to) {
    const uint64_t lumas =
        *(const uint64_t *)(planes->data[0] + (size_t)p.y * planes->strides[0] + p.x);
    if (f->components == 1) {
        SM_UNROLL
        for (int i = 0; i < SM_JPEG_RUN; i++)
            to[i] = (uint32_t)sm_jpeg_byte(lumas, i);
        return;
    }
    int blues[SM_JPEG_RUN], reds[SM_JPEG_RUN];
    sm_jpeg_chroma(f, across, down, planes->data[1], planes->strides[1], p, blues);
    sm_jpeg_chroma(f, across, down, planes->data[2], planes->strides[1], p, reds);
    SM_UNROLL
    for (int i = 0; i < SM_JPEG_RUN; i++) {
        const int luma = sm_jpeg_byte(lumas, i), cb = blues[i] - 128, cr = reds[i] - 128;
        const int r = luma + ((91881 * cr + 32768) >> 16), b = luma + ((116130 * cb + 32768) >> 16);
        const int g = luma + ((32768 - 22554 * cb - 46802 * cr) >> 16);
        to[i] =
            (uint32_t)(SM_CLAMP(r, 0, 255) | SM_CLAMP(g, 0, 255) << 8 | SM_CLAMP(b, 0, 255) << 16);
    }
}
