#include "kernels/ops/regions/shapes.h"

#include "kernels/base/text.h"
#include "kernels/primitives/pass.h"

enum { LABEL_WORK = 8, SUM_WORK = 32 }; /* for each pixel */

SM_PASS(rank_roots, sm_rank_root, sm_shapes)
SM_PASS(label_pixels, sm_label_pixel, sm_shapes)
SM_PASS(add_spans, sm_add_span, sm_shapes)

void sm_plan_shapes(sm_call *call, size_t summed) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const size_t pixels = (size_t)shape.width * shape.height;
    call->scratch +=
        (sm_forest_nodes(shape) + pixels) * sizeof(uint32_t) + summed * sizeof(sm_shape_sums);
    call->host_scratch += summed * sizeof(sm_shape_sums);
    call->work += (double)pixels * (LABEL_WORK + (summed ? SUM_WORK : 0));
}

void sm_find_shapes(sm_lane *lane, sm_shapes s, int listed, sm_shape_sums *sums) {
    const sm_shape shape = s.forest.picture.shape;
    const size_t ranks = sm_forest_nodes(shape) * sizeof *s.ranks, size = listed * sizeof *sums;
    s.ranks = sm_lane_alloc(lane, ranks);
    s.labels = sm_lane_alloc(lane, sizeof *s.labels * shape.width * shape.height);
    sm_lane_fill(lane, s.ranks, 0, ranks);
    rank_roots(lane, &s, (sm_cells){listed, 1, LABEL_WORK});
    label_pixels(lane, &s, sm_pixels(shape, LABEL_WORK));
    if (!sums)
        return;
    s.sums = sm_lane_alloc(lane, size);
    sm_lane_fill(lane, s.sums, 0, size);
    add_spans(lane, &s,
              (sm_cells){SM_CEIL_DIV(shape.width, SM_SHAPE_SPAN), shape.height,
                         SUM_WORK * SM_SHAPE_SPAN});
    sm_lane_copy(lane, sums, s.sums, size);
}

/* The axes are those of the ellipse with the region's second moments. */
bool sm_write_measures(sm_buffer *to, const sm_region *r, const sm_shape_sums *sums,
                       bool with_mean) {
    static const char *const names[] = {
        ",\"centroid\":[",  ",",           "],\"perimeter\":", ",\"major_axis\":",
        ",\"minor_axis\":", ",\"angle\":", ",\"mean\":"};
    double s[SM_SUMS];
    for (int i = 0; i < SM_SUMS; i++)
        s[i] = (double)sums->of[i];
    const double n = r->area, x = s[SM_SUM_X], y = s[SM_SUM_Y];
    const double xx = (n * s[SM_SUM_XX] - x * x) / (n * n),
                 xy = (n * s[SM_SUM_XY] - x * y) / (n * n),
                 yy = (n * s[SM_SUM_YY] - y * y) / (n * n), spread = hypot((xx - yy) / 2, xy);
    const double values[] = {r->x + x / n,
                             r->y + y / n,
                             s[SM_STRAIGHT] + s[SM_DIAGONAL] * M_SQRT2 +
                                 s[SM_BENT] * (1 + M_SQRT2) / 2,
                             4 * sqrt(fmax((xx + yy) / 2 + spread, 0)),
                             4 * sqrt(fmax((xx + yy) / 2 - spread, 0)),
                             xx == yy ? (xy > 0 ? M_PI_4 : -M_PI_4) : atan2(2 * xy, yy - xx) / 2,
                             s[SM_SUM_LEVELS] / n};
    bool ok = true;
    for (int i = 0; ok && i < SM_COUNT(names) - !with_mean; i++)
        ok = sm_write_text(to, names[i]) && sm_write_fixed(to, values[i], 6);
    return ok;
}
