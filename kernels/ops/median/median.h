/* The median of a square around each sample. Beyond an edge the last pixel is repeated. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

enum { SM_LARGEST_NETWORK = 5, SM_MEDIAN_RUN = 64 };

typedef struct {
    sm_image to, from;
    int size;
    int span; /* samples in a cell: one for a GPU's thread, and many for a CPU's vectors */
} sm_median;

#if defined(__cplusplus) || defined(__clang__)
#define SM_INDEPENDENT
#else
#define SM_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Of any n / 2 + 2 values, neither the least nor the greatest is the median. So those two are
 * dropped and one more is taken in, until one is left. No step depends on the values. */
#define SM_SELECTION(name, T, n)                                                                   \
    SM_SHARED T name(T v[]) {                                                                      \
        enum { LAST = (n) / 2 + 1 };                                                               \
        SM_UNROLLED for (int first = 0; first < LAST - 1; first++) {                               \
            v[LAST] = v[LAST + first];                                                             \
            SM_UNROLLED for (int i = 0; i <= LAST; i++) if (i >= first && 2 * i < first + LAST)    \
                SM_ORDER(T, v[i], v[first + LAST - i]);                                            \
            SM_UNROLLED for (int i = 0; i < LAST; i++) {                                           \
                if (i > first && 2 * i <= first + LAST)                                            \
                    SM_ORDER(T, v[first], v[i]);                                                   \
                if (2 * i >= first + LAST)                                                         \
                    SM_ORDER(T, v[i], v[LAST]);                                                    \
            }                                                                                      \
        }                                                                                          \
        return v[LAST - 1];                                                                        \
    }
#define SM_ORDER(T, low, high)                                                                     \
    do {                                                                                           \
        const T a = (low), b = (high);                                                             \
        (low) = SM_MIN(a, b), (high) = SM_MAX(a, b);                                               \
    } while (0)

SM_SELECTION(sm_middle_of_9_bytes, uint8_t, 9)
SM_SELECTION(sm_middle_of_25_bytes, uint8_t, 25)
SM_SELECTION(sm_middle_of_9, double, 9)
SM_SELECTION(sm_middle_of_25, double, 25)

SM_SHARED const uint8_t *sm_nearest_row(const sm_image *image, int y) {
    return sm_row(image, SM_CLAMP(y, 0, image->shape.height - 1));
}

SM_SHARED void sm_select_anywhere(const sm_median *m, int size, int at, int y) {
    const sm_shape s = m->to.shape;
    double v[SM_LARGEST_NETWORK * SM_LARGEST_NETWORK];
    SM_UNROLLED for (int i = 0; i < size * size; i++) v[i] =
        sm_sample(sm_nearest_row(&m->from, y + i / size - size / 2), s.dtype,
                  SM_CLAMP(at / s.channels + i % size - size / 2, 0, s.width - 1) * s.channels +
                      at % s.channels);
    sm_set_sample(sm_row(&m->to, y), s.dtype, at,
                  size == 3 ? sm_middle_of_9(v) : sm_middle_of_25(v));
}

/* Bytes away from the edges have a loop of their own, which the compiler vectorises. */
SM_SHARED void sm_select_span(const sm_median *m, int size, int cell, int y) {
    const sm_shape s = m->to.shape;
    const int step = s.channels, margin = size / 2 * step, samples = s.width * step;
    const int first = cell * m->span, end = SM_MIN(first + m->span, samples);
    const int left = SM_CLAMP(margin, first, end),
              right = s.dtype == SM_U8 ? SM_CLAMP(samples - margin, left, end) : left;
    const uint8_t *rows[SM_LARGEST_NETWORK];
    uint8_t *to = sm_row(&m->to, y);
    SM_UNROLLED for (int i = 0; i < size; i++) rows[i] = sm_nearest_row(&m->from, y + i - size / 2);
    SM_INDEPENDENT for (int at = left; at < right; at++) {
        uint8_t v[SM_LARGEST_NETWORK * SM_LARGEST_NETWORK];
        SM_UNROLLED for (int i = 0; i < size * size; i++) v[i] =
            rows[i / size][at + i % size * step - margin];
        to[at] = size == 3 ? sm_middle_of_9_bytes(v) : sm_middle_of_25_bytes(v);
    }
    for (int at = first; at < end - (right - left); at++)
        sm_select_anywhere(m, size, at < left ? at : at + right - left, y);
}

SM_SHARED void sm_median_of_9(const sm_median *m, int cell, int y) {
    sm_select_span(m, 3, cell, y);
}

SM_SHARED void sm_median_of_25(const sm_median *m, int cell, int y) {
    sm_select_span(m, 5, cell, y);
}

/* Both of those for u8. */
void sm_select_bytes_cuda(sm_lane *lane, const sm_median *m, double sample_work);

/* The bytes in a window, and how many of them are darker than its last median. */
typedef struct {
    uint16_t counts[UINT8_MAX + 1];
    int level, darker;
} sm_window_counts;

SM_SHARED void sm_count_row(sm_window_counts *w, const sm_median *m, int at, int y, int sign) {
    const sm_shape s = m->to.shape;
    const uint8_t *row = sm_nearest_row(&m->from, y) + at % s.channels;
    for (int x = at / s.channels - m->size / 2, end = x + m->size; x < end; x++) {
        const int level = row[SM_CLAMP(x, 0, s.width - 1) * s.channels];
        w->counts[level] = (uint16_t)(w->counts[level] + sign);
        w->darker += level < w->level ? sign : 0;
    }
}

/* Huang's way for larger squares: a histogram slides down a column of samples. */
SM_SHARED void sm_slide_median(const sm_median *m, int at, int run) {
    const int top = run * SM_MEDIAN_RUN, reach = m->size / 2, half = m->size * m->size / 2;
    sm_window_counts w = {{0}, 0, 0};
    for (int y = top - reach; y < top + reach; y++)
        sm_count_row(&w, m, at, y, 1);
    for (int y = top; y < SM_MIN(top + SM_MEDIAN_RUN, m->to.shape.height); y++) {
        sm_count_row(&w, m, at, y + reach, 1);
        while (w.darker > half)
            w.darker -= w.counts[--w.level];
        while (w.darker + w.counts[w.level] <= half)
            w.darker += w.counts[w.level++];
        sm_row(&m->to, y)[at] = (uint8_t)w.level;
        sm_count_row(&w, m, at, y - reach, -1);
    }
}

SM_END_C
