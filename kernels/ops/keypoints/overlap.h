/* Sums over the pixels where a warped picture lies on a fixed one. A cell is a run down a column.
 */
#pragma once

#include "kernels/primitives/mask.h"
#include "kernels/primitives/projective.h"
#include "kernels/primitives/pyramid.h"

SM_BEGIN_C

enum { SM_OVERLAP_RUN = 64, SM_OVERLAP_MARGIN = 3 /* where a blur has seen past the edge */ };

/* What a pixel of the warped picture is explained by: eight ways of moving the fixed one, its level
 * and a constant. Their products are summed, as the upper triangle of a matrix. */
enum { SM_TERMS = 11, SM_PRODUCTS = SM_TERMS * (SM_TERMS + 1) / 2 };

/* Sums for the correlation of the two pictures' gradients. */
enum { SM_OVERLAP_AREA, SM_FIXED_EDGES, SM_MOVING_EDGES, SM_SHARED_EDGES, SM_EDGE_SUMS };

typedef struct {
    sm_image fixed, moving; /* f32 */
    sm_image mask;          /* of `moving` before it was halved so often: */
    int halvings;
    sm_homography back;  /* from `fixed` to `moving` */
    sm_homography frame; /* scales and shifts `fixed` to about -1 to 1 */
    float middle[2];     /* a level amid each picture's, which keeps the sums small */
    double *sums;
} sm_overlap;

/* False if the pixel does not count. */
SM_SHARED bool sm_warped_level(const sm_overlap *o, int x, int y, float *level) {
    const sm_projected p = sm_project(&o->back, x, y);
    if (!(p.w > 0 && p.x >= SM_OVERLAP_MARGIN &&
          p.x <= o->moving.shape.width - 1 - SM_OVERLAP_MARGIN && p.y >= SM_OVERLAP_MARGIN &&
          p.y <= o->moving.shape.height - 1 - SM_OVERLAP_MARGIN))
        return false;
    const int left = (int)p.x, top = (int)p.y;
    const float across = (float)(p.x - left), down = (float)(p.y - top);
    const float *a = sm_float_row(&o->moving, top) + left,
                *b = sm_float_row(&o->moving, top + 1) + left;
    const float upper = a[0] + across * (a[1] - a[0]), lower = b[0] + across * (b[1] - b[0]);
    *level = upper + down * (lower - upper);
    return !sm_is_masked(&o->mask, left << o->halvings, top << o->halvings);
}

SM_SHARED int sm_run_end(const sm_overlap *o, int run) {
    return SM_MIN(SM_OVERLAP_MARGIN + (run + 1) * SM_OVERLAP_RUN,
                  o->fixed.shape.height - SM_OVERLAP_MARGIN);
}

SM_SHARED double *sm_sums_of(const sm_overlap *o, int column, int run, int count) {
    return o->sums +
           ((size_t)run * (o->fixed.shape.width - 2 * SM_OVERLAP_MARGIN) + column) * count;
}

SM_SHARED void sm_sum_products(const sm_overlap *o, int column, int run) {
    const int x = column + SM_OVERLAP_MARGIN;
    const float u = (float)(o->frame.m[0] * x + o->frame.m[2]);
    float sums[SM_PRODUCTS] = {0}, level;
    for (int y = SM_OVERLAP_MARGIN + run * SM_OVERLAP_RUN; y < sm_run_end(o, run); y++) {
        if (!sm_warped_level(o, x, y, &level))
            continue;
        const float *at = sm_float_row(&o->fixed, y) + x,
                    v = (float)(o->frame.m[4] * y + o->frame.m[5]);
        const float dx = (at[1] - at[-1]) / 2,
                    dy =
                        (sm_float_row(&o->fixed, y + 1)[x] - sm_float_row(&o->fixed, y - 1)[x]) / 2;
        const float inward = -(dx * u + dy * v);
        const float terms[SM_TERMS] = {dx * u,
                                       dx * v,
                                       dx,
                                       dy * u,
                                       dy * v,
                                       dy,
                                       inward * u,
                                       inward * v,
                                       *at - o->middle[0],
                                       1,
                                       level - o->middle[1]};
        SM_UNROLLED for (int i = 0; i < SM_TERMS; i++)
            SM_UNROLLED for (int j = 0; j < SM_TERMS; j++) if (j >= i)
                sums[i * (2 * SM_TERMS - 1 - i) / 2 + j] += terms[i] * terms[j];
    }
    for (int i = 0; i < SM_PRODUCTS; i++)
        sm_sums_of(o, column, run, SM_PRODUCTS)[i] = sums[i];
}

SM_SHARED void sm_sum_edges(const sm_overlap *o, int column, int run) {
    const int x = column + SM_OVERLAP_MARGIN;
    float sums[SM_EDGE_SUMS] = {0}, level, right, below;
    for (int y = SM_OVERLAP_MARGIN + run * SM_OVERLAP_RUN; y < sm_run_end(o, run); y++) {
        if (!sm_warped_level(o, x, y, &level) || !sm_warped_level(o, x + 1, y, &right) ||
            !sm_warped_level(o, x, y + 1, &below))
            continue;
        const float *at = sm_float_row(&o->fixed, y) + x, dx = at[1] - *at,
                    dy = sm_float_row(&o->fixed, y + 1)[x] - *at;
        right -= level, below -= level;
        sums[SM_OVERLAP_AREA] += 1;
        sums[SM_FIXED_EDGES] += dx * dx + dy * dy;
        sums[SM_MOVING_EDGES] += right * right + below * below;
        sums[SM_SHARED_EDGES] += dx * right + dy * below;
    }
    for (int i = 0; i < SM_EDGE_SUMS; i++)
        sm_sums_of(o, column, run, SM_EDGE_SUMS)[i] = sums[i];
}

/* Every whole shift within a reach, tried on small copies. */
typedef struct {
    sm_image fixed, moving;
    int across, down; /* the reach */
    double *sums;     /* for each run of rows, a value for each shift */
} sm_shifting;

enum { SM_SHIFTED_ROWS = 8 };

/* Its share of the mean product of the two pictures' gradients. */
SM_SHARED void sm_try_shift(const sm_shifting *s, int shift, int run) {
    const int columns = 2 * s->across + 1, dx = shift % columns - s->across,
              dy = shift / columns - s->down;
    const int left = SM_MAX(-dx, 0),
              right = SM_MIN(s->fixed.shape.width, s->moving.shape.width - dx) - 1;
    const int top = SM_MAX(-dy, 0),
              bottom = SM_MIN(s->fixed.shape.height, s->moving.shape.height - dy) - 1;
    float sum = 0;
    for (int y = SM_MAX(top, run * SM_SHIFTED_ROWS);
         y < SM_MIN(bottom, (run + 1) * SM_SHIFTED_ROWS); y++) {
        const float *a = sm_float_row(&s->fixed, y), *under_a = sm_float_row(&s->fixed, y + 1),
                    *b = sm_float_row(&s->moving, y + dy),
                    *under_b = sm_float_row(&s->moving, y + dy + 1);
        for (int x = left; x < right; x++)
            sum += (a[x + 1] - a[x]) * (b[x + dx + 1] - b[x + dx]) +
                   (under_a[x] - a[x]) * (under_b[x + dx] - b[x + dx]);
    }
    s->sums[(size_t)run * columns * (2 * s->down + 1) + shift] =
        sum / ((double)(right - left) * (bottom - top));
}

SM_END_C
