/* How well a page's lines run at a slope. The page is cut into upright strips, and each is summed
 * along its rows. At the right slope the strips' edges, where a line of ink begins or ends, fall
 * on each other. */
#pragma once

#include "kernels/primitives/grey.h"

SM_BEGIN_C

enum { SM_MOST_STRIPS = 64, SM_SKEW_BAND = 32 };

typedef struct {
    sm_image page;
    int strips, strip_width;
    int *sums, *edges; /* for each strip, a value for each row */
    const double *slopes;
    int slope_count;
    int block;      /* the strips that are laid on each other */
    double *scores; /* for each band of rows, a value for each slope */
} sm_skew;

SM_SHARED void sm_sum_strip(const sm_skew *s, int strip, int y) {
    const int left = strip * s->strip_width,
              right = SM_MIN(left + s->strip_width, s->page.shape.width);
    int sum = 0;
    for (int x = left; x < right; x++)
        sum += (int)sm_level_of(sm_row(&s->page, y), s->page.shape, x);
    s->sums[(size_t)strip * s->page.shape.height + y] = sum;
}

/* Two rows against two, so that dither and a scanner's streaks count for little. */
SM_SHARED void sm_find_edge(const sm_skew *s, int y, int strip) {
    const size_t at = (size_t)strip * s->page.shape.height + y;
    const int *sums = s->sums + at;
    s->edges[at] = y < 1 || y + 2 >= s->page.shape.height
                       ? 0
                       : (int)(((int64_t)sums[1] + sums[2] - sums[0] - sums[-1]) / 2);
}

/* Strips slide by a quadratic spline, which blurs alike at every fraction of a row. */
SM_SHARED void sm_score_band(const sm_skew *s, int slope, int band) {
    const int height = s->page.shape.height;
    double lines[SM_SKEW_BAND] = {0}, score = 0;
    for (int strip = 0; strip < s->strips; strip++) {
        const double x = (strip % s->block - (s->block - 1) / 2.0) * s->strip_width;
        const double shift = x * s->slopes[slope], rest = shift - rint(shift);
        const double weights[] = {(0.5 - rest) * (0.5 - rest) / 2, 0.75 - rest * rest,
                                  (0.5 + rest) * (0.5 + rest) / 2};
        const int *edges = s->edges + (size_t)strip * height;
        for (int k = 0, top = band * SM_SKEW_BAND + (int)rint(shift) - 1; k < 3; k++, top++)
            for (int i = SM_MAX(-top, 0); i < SM_MIN(SM_SKEW_BAND, height - top); i++)
                lines[i] += weights[k] * edges[top + i];
        for (int i = 0; i < SM_SKEW_BAND && ((strip + 1) % s->block == 0 || strip + 1 == s->strips);
             i++) {
            score += lines[i] * lines[i];
            lines[i] = 0;
        }
    }
    s->scores[(size_t)band * s->slope_count + slope] = score;
}

SM_END_C
