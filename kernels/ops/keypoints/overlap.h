/* Sums over the pixels where a warped picture lies on a fixed one. A cell is a run down a column.
 */
#pragma once

#include "kernels/primitives/mask.h"
#include "kernels/primitives/pass.h"
#include "kernels/primitives/projective.h"
#include "kernels/primitives/pyramid.h"

SM_BEGIN_C

enum { SM_OVERLAP_WORK = 64 /* of a pixel */ };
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

static inline sm_cells sm_runs_of(sm_shape fixed) {
    const sm_cells runs = {fixed.width - 2 * SM_OVERLAP_MARGIN,
                           SM_CEIL_DIV(fixed.height - 2 * SM_OVERLAP_MARGIN, SM_OVERLAP_RUN),
                           (double)SM_OVERLAP_WORK * SM_OVERLAP_RUN};
    return runs;
}

/* The fixed picture's gradient, and both pictures' levels about their middles. */
typedef struct __attribute__((aligned(16))) {
    float dx, dy, fixed, warped;
} sm_overlap_pixel;

/* False if it does not count. */
SM_SHARED bool sm_overlap_at(sm_overlap_pixel *pixel, const sm_overlap *o, int x, int y) {
    const float *at = sm_float_row(&o->fixed, y) + x;
    float level = 0;
    pixel->dx = (at[1] - at[-1]) / 2;
    pixel->dy = (sm_float_row(&o->fixed, y + 1)[x] - sm_float_row(&o->fixed, y - 1)[x]) / 2;
    pixel->fixed = *at - o->middle[0];
    const bool counts = sm_warped_level(o, x, y, &level);
    pixel->warped = level - o->middle[1];
    return counts;
}

SM_SHARED float sm_framed_x(const sm_overlap *o, int x) {
    return (float)(o->frame.m[0] * x + o->frame.m[2]);
}

SM_SHARED float sm_framed_y(const sm_overlap *o, int y) {
    return (float)(o->frame.m[4] * y + o->frame.m[5]);
}

/* For a pixel at (u, v) in the frame. */
SM_SHARED void sm_terms_of(float *terms, sm_overlap_pixel p, float u, float v, float constant) {
    const float inward = -(p.dx * u + p.dy * v);
    const float all[SM_TERMS] = {p.dx * u,   p.dx * v,   p.dx,    p.dy * u, p.dy * v, p.dy,
                                 inward * u, inward * v, p.fixed, constant, p.warped};
    SM_UNROLLED for (int i = 0; i < SM_TERMS; i++) terms[i] = all[i];
}

/* Where that of terms `row` and `column`, which is no less, lies among the products. */
SM_SHARED int sm_product_index(int row, int column) {
    return row * (2 * SM_TERMS - 1 - row) / 2 + column;
}

/* What a pixel adds to each of the edge sums. False if it does not count. */
SM_SHARED bool sm_edges_at(float *edges, const sm_overlap *o, int x, int y) {
    float level, right, below;
    if (!sm_warped_level(o, x, y, &level) || !sm_warped_level(o, x + 1, y, &right) ||
        !sm_warped_level(o, x, y + 1, &below))
        return false;
    const float *at = sm_float_row(&o->fixed, y) + x, dx = at[1] - *at,
                dy = sm_float_row(&o->fixed, y + 1)[x] - *at;
    right -= level, below -= level;
    edges[SM_OVERLAP_AREA] = 1;
    edges[SM_FIXED_EDGES] = dx * dx + dy * dy;
    edges[SM_MOVING_EDGES] = right * right + below * below;
    edges[SM_SHARED_EDGES] = dx * right + dy * below;
    return true;
}

/* Every whole shift within a reach, tried on small copies. */
typedef struct {
    sm_image fixed, moving;
    int across, down; /* the reach */
    double *sums;     /* for each patch of the fixed picture, a value for each shift */
} sm_shifting;

/* A long strip is too thin to be made small, so a patch's width needs a bound too. */
enum { SM_PATCH_ROWS = 8, SM_PATCH_COLUMNS = 8192 };

SM_SHARED int sm_patches_of(sm_shape fixed) {
    return SM_CEIL_DIV(fixed.width, SM_PATCH_COLUMNS) * SM_CEIL_DIV(fixed.height, SM_PATCH_ROWS);
}

/* Its share of the mean product of the two pictures' gradients. */
SM_SHARED void sm_try_shift(const sm_shifting *s, int shift, int patch) {
    const int columns = 2 * s->across + 1, dx = shift % columns - s->across,
              dy = shift / columns - s->down;
    const int left = SM_MAX(-dx, 0),
              right = SM_MIN(s->fixed.shape.width, s->moving.shape.width - dx) - 1;
    const int top = SM_MAX(-dy, 0),
              bottom = SM_MIN(s->fixed.shape.height, s->moving.shape.height - dy) - 1;
    const int in_a_row = SM_CEIL_DIV(s->fixed.shape.width, SM_PATCH_COLUMNS),
              x0 = patch % in_a_row * SM_PATCH_COLUMNS, y0 = patch / in_a_row * SM_PATCH_ROWS;
    float sum = 0;
    for (int y = SM_MAX(top, y0); y < SM_MIN(bottom, y0 + SM_PATCH_ROWS); y++) {
        const float *a = sm_float_row(&s->fixed, y), *under_a = sm_float_row(&s->fixed, y + 1),
                    *b = sm_float_row(&s->moving, y + dy),
                    *under_b = sm_float_row(&s->moving, y + dy + 1);
        for (int x = SM_MAX(left, x0); x < SM_MIN(right, x0 + SM_PATCH_COLUMNS); x++)
            sum += (a[x + 1] - a[x]) * (b[x + dx + 1] - b[x + dx]) +
                   (under_a[x] - a[x]) * (under_b[x + dx] - b[x + dx]);
    }
    s->sums[(size_t)patch * columns * (2 * s->down + 1) + shift] =
        sum / ((double)(right - left) * (bottom - top));
}

SM_END_C
