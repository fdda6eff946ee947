/* Structural similarity (Wang, Bovik, Sheikh and Simoncelli), one channel at a time. Only windows
 * that lie wholly inside the picture count. */
#pragma once

#include "kernels/ops/diff/perceived.h"
#include "kernels/runtime/op.h"

SM_BEGIN_C

enum { SM_SSIM_WINDOW = 11, SM_SSIM_STRIP = 16 };

/* Weighted sums of s = a + b and d = a - b, and of their squares. Since d is small where the
 * pictures are alike, floats lose little. */
typedef struct {
    float s, d, ss, dd;
} sm_moments;

typedef struct {
    const uint32_t *pixels[2];
    const uint8_t *verdicts;
    int width, columns, rows; /* the last two count windows */
    int channel;
    float weights[SM_SSIM_WINDOW];
    sm_moments *across;
    double *sums; /* for each column of each strip */
} sm_similarity;

/* Samples lie about 0, so that a variance is not the difference of two large numbers. */
enum { SM_SSIM_MIDDLE = 128 };

SM_SHARED void sm_weigh_across(const sm_similarity *s, int x, int y) {
    sm_moments m = {0, 0, 0, 0};
    for (int k = 0; k < SM_SSIM_WINDOW; k++) {
        const size_t at = (size_t)y * s->width + x + k;
        const int a = sm_part(s->pixels[0][at], s->channel),
                  other = sm_part(s->pixels[1][at], s->channel),
                  b = s->verdicts[at] == SM_IGNORED ? a : other;
        const float w = s->weights[k], sum = (float)(a + b - 2 * SM_SSIM_MIDDLE),
                    difference = (float)(a - b);
        m.s += w * sum, m.ss += w * sum * sum;
        m.d += w * difference, m.dd += w * difference * difference;
    }
    s->across[(size_t)y * s->columns + x] = m;
}

SM_SHARED void sm_sum_similarity(const sm_similarity *s, int x, int strip) {
    const float c1 = 2 * 2.55f * 2.55f, c2 = 2 * 7.65f * 7.65f;
    double total = 0;
    for (int y = strip * SM_SSIM_STRIP; y < SM_MIN((strip + 1) * SM_SSIM_STRIP, s->rows); y++) {
        sm_moments m = {0, 0, 0, 0};
        for (int k = 0; k < SM_SSIM_WINDOW; k++) {
            const sm_moments own = s->across[(size_t)(y + k) * s->columns + x];
            const float w = s->weights[k];
            m.s += w * own.s, m.d += w * own.d, m.ss += w * own.ss, m.dd += w * own.dd;
        }
        const float mean = m.s + 2 * SM_SSIM_MIDDLE, shift = m.d * m.d;
        const float shared = m.ss - m.s * m.s, apart = m.dd - shift;
        total += (mean * mean - shift + c1) * (shared - apart + c2) /
                 ((mean * mean + shift + c1) * (shared + apart + c2));
    }
    s->sums[(size_t)strip * s->columns + x] = total;
}

/* Adds to the call's estimates, for pictures of its output's size. */
void sm_plan_ssim(sm_call *call);

/* Of a comparison that has its verdicts. NaN if no window fits. Waits for the lane. */
double sm_ssim(sm_lane *lane, const sm_comparison *c);

SM_END_C
