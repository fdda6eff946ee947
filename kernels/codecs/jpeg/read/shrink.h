/* Blocks of 4, 2 or 1 samples a side, straight from their coefficients, with libjpeg-turbo's
 * numbers. It compiles for the host too. */
#pragma once

#include "kernels/codecs/jpeg/read/pixels.h"

/* libjpeg halves chroma once less where that spares all interpolation; and it interpolates nothing
 * where a block is one sample. */
SM_SHARED bool sm_jpeg_chroma_catches_up(const sm_jpeg_frame *f) {
    return f->halvings > 0 && f->across * f->down == 4;
}

/* The frame that describes the planes, for the making of pixels. */
SM_SHARED sm_jpeg_frame sm_jpeg_shrunk_frame(const sm_jpeg_frame *f) {
    sm_jpeg_frame shrunk = *f;
    shrunk.width = SM_CEIL_DIV(f->width, 1 << f->halvings);
    shrunk.height = SM_CEIL_DIV(f->height, 1 << f->halvings);
    if (sm_jpeg_chroma_catches_up(f) || f->halvings == 3)
        shrunk.across = shrunk.down = 1;
    return shrunk;
}

SM_SHARED uint32_t sm_jpeg_descaled(uint32_t value, int shift) {
    return (uint32_t)((int32_t)(value + (1U << (shift - 1))) >> shift);
}

/* As sm_jpeg_transform, but each of its `side` samples is the mean of several of those. */
SM_SHARED void sm_jpeg_transform_to(int side, uint32_t *v, int step, int shift) {
    const uint32_t a = v[step], b = v[3 * step], c = v[5 * step], d = v[7 * step];
    if (side == 2) {
        const uint32_t even = v[0] << 15, odd = a * 29692 - b * 10426 + c * 6967 - d * 5906;
        v[0] = sm_jpeg_descaled(even + odd, shift + 2);
        v[step] = sm_jpeg_descaled(even - odd, shift + 2);
        return;
    }
    const uint32_t mean = v[0] << 14, bend = v[2 * step] * 15137 - v[6 * step] * 6270;
    const uint32_t outer = a * 20995 + b * 7373 - c * 4926 - d * 4176;
    const uint32_t inner = a * 8697 - b * 17799 + c * 11893 - d * 1730;
    v[0] = sm_jpeg_descaled(mean + bend + outer, shift + 1);
    v[step] = sm_jpeg_descaled(mean - bend + inner, shift + 1);
    v[2 * step] = sm_jpeg_descaled(mean - bend - inner, shift + 1);
    v[3 * step] = sm_jpeg_descaled(mean + bend - outer, shift + 1);
}

SM_SHARED uint8_t sm_jpeg_sample(uint32_t value) {
    return (uint8_t)SM_CLAMP((int32_t)value + 128, 0, 255);
}

/* `side` is 4 or 2. False as sm_jpeg_restore_block is. */
SM_SHARED bool sm_jpeg_shrink_to(int side, uint32_t *v, uint8_t *corner, int stride) {
    bool sound = sm_jpeg_within(v, 1 << 12);
    SM_UNROLL
    for (int column = 0; column < 8; column++)
        sm_jpeg_transform_to(side, v + column, 8, 11);
    sound &= sm_jpeg_within(v, 1 << 14);
    SM_UNROLL
    for (int row = 0; row < side; row++) {
        sm_jpeg_transform_to(side, v + 8 * row, 1, 18);
        SM_UNROLL
        for (int i = 0; i < side; i++) {
            sound &= v[8 * row + i] + 512 < 1024;
            corner[row * stride + i] = sm_jpeg_sample(v[8 * row + i]);
        }
    }
    return sound;
}

/* sm_jpeg_restore_block for a frame that is halved. The planes keep their strides. */
SM_SHARED bool sm_jpeg_shrink_block(const sm_jpeg_frame *f, int index, const int16_t *zigzag,
                                    const sm_jpeg_planes *planes) {
    const sm_jpeg_place at = sm_jpeg_place_of(f, index);
    const int side = 8 >> (f->halvings - (at.component > 0 && sm_jpeg_chroma_catches_up(f)));
    if (side == 8)
        return sm_jpeg_restore_block(f, index, zigzag, planes);
    const bool repeats = side == 1 && at.component > 0;
    const int width = repeats ? f->across : side, height = repeats ? f->down : side;
    const int stride = planes->strides[at.component];
    uint8_t *corner = planes->data[at.component] + (size_t)height * at.y * stride + width * at.x;
    uint32_t v[SM_JPEG_BLOCK];
    sm_jpeg_dequantise(v, zigzag, f->quantisers[at.component]);
    if (side > 1)
        return side == 4 ? sm_jpeg_shrink_to(4, v, corner, stride)
                         : sm_jpeg_shrink_to(2, v, corner, stride);
    const uint32_t mean = sm_jpeg_descaled(v[0], 3);
    corner[0] = corner[(height - 1) * stride + width - 1] = sm_jpeg_sample(mean);
    return mean + 512 < 1024 && f->quantisers[at.component][0] <= INT16_MAX;
}
