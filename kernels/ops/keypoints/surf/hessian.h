/* SURF's detector: the determinant of box-filtered Hessians, and its maxima. What one thread does.
 */
#pragma once

#include <math.h>

#include "kernels/ops/keypoints/detector.h"
#include "kernels/primitives/integral.h"

enum { SM_SURF_MAX_OCTAVES = 8 };

typedef struct {
    int size;
    int edges[10];          /* of the 9x9 template's cells */
    float lobe, squares[4]; /* one over the area of a box of Dxx or Dyy, and of each of Dxy */
} sm_box_filter;

SM_SHARED int sm_filter_size(int octave, int layer) {
    return (9 + 6 * layer) << octave;
}

/* A size is a multiple of 3, so the three boxes of Dxx are alike. */
SM_SHARED sm_box_filter sm_filter_of(int octave, int layer) {
    sm_box_filter f = {sm_filter_size(octave, layer), {0}, 0, {0}};
    const int *e = f.edges;
    SM_UNROLLED for (int i = 0; i < SM_COUNT(f.edges); i++) f.edges[i] = (2 * i * f.size + 9) / 18;
    f.lobe = 1 / (float)(e[3] * (e[7] - e[2]));
    SM_UNROLLED for (int i = 0; i < 4; i++) f.squares[i] =
        1 / (float)((i % 2 ? e[8] - e[5] : e[4] - e[1]) * (i / 2 ? e[8] - e[5] : e[4] - e[1]));
    return f;
}

typedef struct {
    sm_integral picture, mask;
    int octave, layers; /* those in which maxima are sought; there are two more */
    int columns, rows;
    float threshold;
    sm_box_filter filters[SM_MOST_LAYERS + 2];
    float *responses; /* layer by layer */
} sm_octave;

typedef struct {
    float xx, yy, xy;
} sm_hessian;

/* `at` is the filter's top left corner. */
SM_SHARED sm_hessian sm_hessian_at(const sm_integral *in, const sm_box_filter *f,
                                   const uint32_t *at) {
    const int *e = f->edges;
#define SM_BOX(x0, x1, y0, y1) ((float)sm_box_sum(in, at, e[x0], e[x1], e[y0], e[y1]))
    const sm_hessian h = {
        (SM_BOX(0, 3, 2, 7) + SM_BOX(6, 9, 2, 7) - 2 * SM_BOX(3, 6, 2, 7)) * f->lobe,
        (SM_BOX(2, 7, 0, 3) + SM_BOX(2, 7, 6, 9) - 2 * SM_BOX(2, 7, 3, 6)) * f->lobe,
        (SM_BOX(1, 4, 1, 4) * f->squares[0] - SM_BOX(5, 8, 1, 4) * f->squares[1]) +
            (SM_BOX(5, 8, 5, 8) * f->squares[3] - SM_BOX(1, 4, 5, 8) * f->squares[2])};
#undef SM_BOX
    return h;
}

SM_SHARED float sm_determinant(sm_hessian h) {
    return h.xx * h.yy - 0.81f * h.xy * h.xy;
}

/* Where the filter of cell `index` begins, along either axis. */
SM_SHARED int sm_filter_start(const sm_octave *o, const sm_box_filter *f, int index) {
    return (index - (f->size / 2 >> o->octave)) * (1 << o->octave);
}

/* 0 where the filter isn't wholly inside the picture. */
SM_SHARED float sm_response(const sm_octave *o, const sm_box_filter *f, int column, int row) {
    const int x = sm_filter_start(o, f, column), y = sm_filter_start(o, f, row);
    if (x < 0 || y < 0 || x + f->size > o->picture.width || y + f->size > o->picture.height)
        return 0;
    return sm_determinant(sm_hessian_at(&o->picture, f, sm_corner(&o->picture, x, y)));
}

SM_SHARED float *sm_responses_at(const sm_octave *o, int layer, int column, int row) {
    return o->responses + ((size_t)layer * o->rows + row) * o->columns + column;
}

/* Its own layer comes first, where most cells soon lose. */
SM_SHARED bool sm_is_peak(const float *at, const ptrdiff_t steps[3]) {
    for (int layer = 0; layer < 3; layer++) {
        const float *centre = at + (layer == 2 ? -1 : layer) * steps[2];
        bool highest = true;
        for (int i = 0; i < 9; i++)
            highest &= (layer == 0 && i == 4) || *at > centre[(i / 3 - 1) * steps[1] + i % 3 - 1];
        if (!highest)
            return false;
    }
    return true;
}

/* One Newton step to the peak of the responses. False unless it is short, and not zero. */
SM_SHARED bool sm_refine_peak(const float *at, const ptrdiff_t steps[3], float offset[3]) {
    double slope[3], curve[3][3], determinant = 0, solution[3] = {0, 0, 0};
    for (int i = 0; i < 3; i++) {
        const ptrdiff_t a = steps[i];
        slope[i] = (at[a] - at[-a]) / 2;
        for (int j = 0; j < 3; j++) {
            const ptrdiff_t b = steps[j];
            curve[i][j] = i == j ? at[a] - 2 * *at + at[-a]
                                 : (at[a + b] - at[a - b] - at[b - a] + at[-a - b]) / 4;
        }
    }
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) {
            const double cofactor =
                curve[(i + 1) % 3][(j + 1) % 3] * curve[(i + 2) % 3][(j + 2) % 3] -
                curve[(i + 1) % 3][(j + 2) % 3] * curve[(i + 2) % 3][(j + 1) % 3];
            determinant += i == 0 ? curve[0][j] * cofactor : 0;
            solution[j] -= cofactor * slope[i];
        }
    }
    bool near = determinant != 0, moves = false;
    for (int i = 0; i < 3; i++) {
        offset[i] = near ? (float)(solution[i] / determinant) : 0;
        near &= fabsf(offset[i]) <= 1;
        moves |= offset[i] != 0;
    }
    return near && moves;
}

/* Whether a cell is a keypoint, and if so which. Its angle is left for later. */
SM_SHARED bool sm_find_keypoint(const sm_octave *o, int layer, int column, int row,
                                sm_keypoint *k) {
    const int margin = (o->filters[layer + 1].size / 2 >> o->octave) + 1;
    const ptrdiff_t steps[3] = {1, o->columns, (ptrdiff_t)o->rows * o->columns};
    const float *at = sm_responses_at(o, layer, column, row);
    float offset[3];
    if (!(*at > o->threshold) || column < margin || row < margin || column >= o->columns - margin ||
        row >= o->rows - margin || !sm_is_peak(at, steps) || !sm_refine_peak(at, steps, offset))
        return false;

    const sm_box_filter *f = &o->filters[layer];
    const int left = sm_filter_start(o, f, column), top = sm_filter_start(o, f, row);
    const float step = (float)(1 << o->octave), centre = (float)(f->size - 1) / 2;
    const sm_hessian h = sm_hessian_at(&o->picture, f, sm_corner(&o->picture, left, top));
    k->x = (float)left + centre + offset[0] * step;
    k->y = (float)top + centre + offset[1] * step;
    k->size = rintf((float)f->size + offset[2] * 6 * step);
    k->angle = 0;
    k->response = *at;
    k->octave = (int8_t)o->octave;
    k->layer = (int8_t)layer;
    k->laplacian = (int16_t)((h.xx + h.yy > 0) - (h.xx + h.yy < 0));
    return !o->mask.sums ||
           (2 * sm_box_sum(&o->mask, sm_corner(&o->mask, left, top), 0, f->size, 0, f->size) >=
                (uint32_t)(f->size * f->size) &&
            sm_box_sum(&o->mask, sm_corner(&o->mask, (int)rintf(k->x), (int)rintf(k->y)), 0, 1, 0,
                       1));
}
