#include "kernels/primitives/resample.h"

#include "kernels/primitives/separable.h"

enum { TRANSPOSED = 5 }; /* as an orientation */

/* The stretch of the input that an axis of the output shows. */
typedef struct {
    int inputs;
    sm_filter filter;
    double start, scale; /* in input pixels; the second for each output */
    double widest_scale; /* that the rounding of another start could give */
} axis;

int sm_in_proportion(int side, int from, int to) {
    return (int)SM_CLAMP(rint((double)side * to / from), 1, 2 * SM_MAX_SIDE);
}

static axis axis_of(const sm_resampling *r, bool down) {
    const sm_shape to = r->to.shape, from = r->from.shape;
    const sm_margins m = down ? r->down : r->across;
    const int inputs = down ? from.height : from.width, outputs = down ? to.height : to.width;
    const float start = (float)m.before, end = (float)(inputs - m.after); /* Pillow's are floats */
    const double cut = m.before + m.after, rounding = cut > 0 ? inputs * 0x1p-21 : 0;
    return (axis){inputs, r->filter, start, (double)(end - start) / outputs,
                  (inputs - cut + rounding) / outputs};
}

static double reach_of(const axis *a) {
    return (a->filter == SM_LANCZOS ? 3 : 1) * SM_MAX(a->scale, 1);
}

static sm_weight_layout layout_of(axis a) {
    return (sm_weight_layout){.taps = (int)SM_MIN(ceil(2 * reach_of(&a)) + 1, a.inputs)};
}

/* One sine gives both of Lanczos's, since sin 3u = 3 sin u - 4 sin^3 u; and each tap's comes from
 * the one before by a turn. */
static void fill_lanczos(double *weights, int taps, double first, double step) {
    const double turn_sine = sin(M_PI / 3 * step), turn_cosine = cos(M_PI / 3 * step);
    double s = sin(M_PI / 3 * first), c = cos(M_PI / 3 * first);
    for (int k = 0; k < taps; k++) {
        const double x = first + k * step, u = M_PI / 3 * x, next = s * turn_cosine + c * turn_sine;
        weights[k] = fabs(x) < 1e-5 ? 1 : fabs(x) < 3 ? s * s * (3 - 4 * s * s) / (3 * u * u) : 0;
        c = c * turn_cosine - s * turn_sine;
        s = next;
    }
}

static int fill_weights(const void *context, int index, int taps, double *weights) {
    const axis *a = context;
    const double centre = a->start + (index + 0.5) * a->scale, step = 1 / SM_MAX(a->scale, 1);
    const int start = SM_CLAMP((int)(centre - reach_of(a) + 0.5), 0, a->inputs - taps);
    const double first = (start + 0.5 - centre) * step;
    double total = 0;
    if (a->filter == SM_LANCZOS)
        fill_lanczos(weights, taps, first, step);
    for (int k = 0; k < taps; k++)
        total += a->filter == SM_LANCZOS ? weights[k]
                                         : (weights[k] = SM_MAX(1 - fabs(first + k * step), 0));
    for (int k = 0; k < taps; k++)
        weights[k] /= total;
    return start;
}

/* Pillow 13's rule. The order shows in the result, since the middle is rounded and clipped. */
static bool goes_down_first(const sm_resampling *r) {
    const sm_shape to = r->to.shape, from = r->from.shape;
    return from.height - to.height > SM_MAX(2 * (from.width - to.width), 0);
}

static sm_shape transposed(sm_shape shape) {
    return sm_upright_shape(shape, TRANSPOSED);
}

static sm_weight_layout widest_layout(axis a) {
    a.scale = SM_MAX(a.scale, a.widest_scale);
    return layout_of(a);
}

static size_t table_size(const sm_resampling *r) {
    return sizeof(int) * (r->to.shape.width + r->to.shape.height);
}

void sm_plan_resampling(sm_call *call, const sm_resampling *r) {
    const sm_shape to = r->to.shape, from = r->from.shape;
    const sm_weight_layout across = widest_layout(axis_of(r, false)),
                           down = widest_layout(axis_of(r, true));
    if (r->filter == SM_NEAREST) {
        call->scratch += table_size(r);
        call->host_scratch += table_size(r);
        call->work += (double)(sm_image_size(to) + sm_image_size(from));
    } else if (goes_down_first(r)) {
        sm_plan_separable(call, transposed(to), transposed(from), down, across);
        call->scratch += sm_image_size(transposed(to)) + sm_image_size(transposed(from));
    } else {
        sm_plan_separable(call, to, from, across, down);
    }
}

/* The position is added up step by step, so that it falls on Pillow's side of each tie. */
static void list_nearest(int *to, int outputs, axis a) {
    double at = a.start + a.scale / 2;
    for (int i = 0; i < outputs; i++) {
        to[i] = SM_MIN((int)at, a.inputs - 1);
        at += a.scale;
    }
}

static void pick_nearest(sm_lane *lane, const sm_resampling *r) {
    const sm_shape to = r->to.shape;
    int *table = sm_lane_staging(lane, table_size(r));
    if (!table)
        return;
    list_nearest(table, to.width, axis_of(r, false));
    list_nearest(table + to.width, to.height, axis_of(r, true));
    sm_run_remap(lane, &(sm_remap){SM_MOVE, r->to, r->from, .orientation = SM_UPRIGHT,
                                   .table = sm_lane_upload(lane, table, table_size(r))});
}

static void filter(sm_lane *lane, const sm_image *to, const sm_image *from, axis across,
                   axis down) {
    const sm_separable s = {*to, *from, .alpha_unit = 1, .as_pillow = from->shape.dtype == SM_U8};
    sm_run_separable(lane, s, (sm_weighting){layout_of(across), fill_weights, &across},
                     (sm_weighting){layout_of(down), fill_weights, &down});
}

static void filter_transposed(sm_lane *lane, const sm_resampling *r) {
    sm_image to, from;
    sm_lane_image(lane, &to, transposed(r->to.shape));
    sm_lane_image(lane, &from, transposed(r->from.shape));
    sm_run_remap(lane, &(sm_remap){SM_MOVE, from, r->from, .orientation = TRANSPOSED});
    filter(lane, &to, &from, axis_of(r, true), axis_of(r, false));
    sm_run_remap(lane, &(sm_remap){SM_MOVE, r->to, to, .orientation = TRANSPOSED});
}

void sm_resample(sm_lane *lane, const sm_resampling *r) {
    const uint64_t mark = sm_lane_mark(lane);
    if (sm_same_shape(r->to.shape, r->from.shape))
        sm_copy_image(lane, &r->to, &r->from);
    else if (r->filter == SM_NEAREST)
        pick_nearest(lane, r);
    else if (goes_down_first(r))
        filter_transposed(lane, r);
    else
        filter(lane, &r->to, &r->from, axis_of(r, false), axis_of(r, true));
    sm_lane_release(lane, mark);
}
