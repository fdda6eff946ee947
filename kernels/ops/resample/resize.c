/* Resizing, with Pillow's filters and its placing of them. */
#include "kernels/primitives/separable.h"

enum { WIDTH, HEIGHT, FIT, FILTER };
enum { CONTAIN, COVER, FILL };
enum { LANCZOS, LINEAR, NEAREST };

enum { TRANSPOSED = 5 }; /* as an orientation */

static const char *const fits[] = {"contain", "cover", "fill", NULL};
static const char *const filters[] = {"lanczos", "linear", "nearest", NULL};

static const sm_param params[] = {
    [WIDTH] = {"width", SM_PARAM_INTEGER, .help = "Without it, what keeps the proportions.",
               .min = 1, .max = SM_MAX_SIDE},
    [HEIGHT] = {"height", SM_PARAM_INTEGER, .help = "Without it, what keeps the proportions.",
                .min = 1, .max = SM_MAX_SIDE},
    [FIT] = {"fit", SM_PARAM_CHOICE, "contain",
             "With both sides: fit within them, cover them and crop the rest, or stretch.",
             .choices = fits},
    [FILTER] = {"filter", SM_PARAM_CHOICE, "lanczos", "How pixels are mixed.", .choices = filters},
    {0},
};

static const char *const examples[] = {"width=13&height=40&fit=fill",
                                       "width=31&height=9&fit=cover&filter=linear",
                                       "width=50&height=50&filter=nearest", NULL};

/* The stretch of the input that an axis of the output shows. */
typedef struct {
    int inputs, filter;
    double start, scale; /* in input pixels; the second for each output */
} axis;

static int in_proportion(int side, int from, int to) {
    return (int)SM_CLAMP(rint((double)side * to / from), 1, 2 * SM_MAX_SIDE);
}

static sm_shape shape_of(const sm_value *args, sm_shape shape) {
    const int width = args[WIDTH].integer, height = args[HEIGHT].integer;
    const bool by_width =
        !height || (width && (double)width * shape.height <= (double)height * shape.width);
    const bool exact = width && height && args[FIT].integer != CONTAIN;
    return (sm_shape){exact || by_width ? width : in_proportion(shape.width, shape.height, height),
                      exact || !by_width ? height : in_proportion(shape.height, shape.width, width),
                      shape.channels, shape.dtype, shape.alpha};
}

static axis axis_of(const sm_call *call, bool down) {
    const sm_value *args = call->args.values;
    const sm_shape to = call->output.shape, from = call->inputs[SM_IMAGE].shape;
    const double scales[] = {(double)from.width / to.width, (double)from.height / to.height};
    const bool covers = args[FIT].integer == COVER && args[WIDTH].given && args[HEIGHT].given;
    const double scale = covers ? SM_MIN(scales[0], scales[1]) : scales[down];
    const int inputs = down ? from.height : from.width, outputs = down ? to.height : to.width;
    const double margin = (scales[down] - scale) * outputs / 2;
    const float start = (float)margin, end = (float)(inputs - margin); /* Pillow's are floats */
    return (axis){inputs, args[FILTER].integer, start, (double)(end - start) / outputs};
}

static double reach_of(const axis *a) {
    return (a->filter == LANCZOS ? 3 : 1) * SM_MAX(a->scale, 1);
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
    if (a->filter == LANCZOS)
        fill_lanczos(weights, taps, first, step);
    for (int k = 0; k < taps; k++)
        total += a->filter == LANCZOS ? weights[k]
                                      : (weights[k] = SM_MAX(1 - fabs(first + k * step), 0));
    for (int k = 0; k < taps; k++)
        weights[k] /= total;
    return start;
}

/* Pillow 13's rule. The order shows in the result, since the middle is rounded and clipped. */
static bool goes_down_first(const sm_call *call) {
    const sm_shape to = call->output.shape, from = call->inputs[SM_IMAGE].shape;
    return from.height - to.height > SM_MAX(2 * (from.width - to.width), 0);
}

static sm_shape transposed(sm_shape shape) {
    return sm_upright_shape(shape, TRANSPOSED);
}

static void plan_filter(sm_call *call) {
    const sm_shape to = call->output.shape, from = call->inputs[SM_IMAGE].shape;
    const sm_weight_layout across = layout_of(axis_of(call, false)),
                           down = layout_of(axis_of(call, true));
    if (goes_down_first(call)) {
        sm_plan_separable(call, transposed(to), transposed(from), down, across);
        call->scratch += sm_image_size(transposed(to)) + sm_image_size(transposed(from));
    } else {
        sm_plan_separable(call, to, from, across, down);
    }
}

static void plan_nearest(sm_call *call) {
    call->scratch = call->host_scratch =
        sizeof(int) * (call->output.shape.width + call->output.shape.height);
    call->work = sm_call_passes(call, 1);
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    if (!args[WIDTH].given && !args[HEIGHT].given)
        return sm_fail(error, SM_BAD_PARAMETER, "resize needs a `width`, a `height`, or both");
    call->output.shape = shape_of(args, call->inputs[SM_IMAGE].shape);
    if (args[FILTER].integer == NEAREST)
        plan_nearest(call);
    else
        plan_filter(call);
    return true;
}

/* The position is added up step by step, so that it falls on Pillow's side of each tie. */
static void list_nearest(int *to, int outputs, axis a) {
    double at = a.start + a.scale / 2;
    for (int i = 0; i < outputs; i++) {
        to[i] = SM_MIN((int)at, a.inputs - 1);
        at += a.scale;
    }
}

static void pick_nearest(sm_call *call, sm_lane *lane) {
    const sm_shape to = call->output.shape;
    int *table = sm_lane_staging(lane, call->scratch);
    if (!table)
        return;
    list_nearest(table, to.width, axis_of(call, false));
    list_nearest(table + to.width, to.height, axis_of(call, true));
    sm_run_remap(lane, &(sm_remap){SM_MOVE, call->output, call->inputs[SM_IMAGE],
                                   .orientation = SM_UPRIGHT,
                                   .table = sm_lane_upload(lane, table, call->scratch)});
}

static void filter(sm_lane *lane, const sm_image *to, const sm_image *from, axis across,
                   axis down) {
    const sm_separable s = {*to, *from, .alpha_unit = 1, .as_pillow = from->shape.dtype == SM_U8};
    sm_run_separable(lane, s, (sm_weighting){layout_of(across), fill_weights, &across},
                     (sm_weighting){layout_of(down), fill_weights, &down});
}

static void filter_transposed(sm_call *call, sm_lane *lane) {
    sm_image to, from;
    sm_lane_image(lane, &to, transposed(call->output.shape));
    sm_lane_image(lane, &from, transposed(call->inputs[SM_IMAGE].shape));
    sm_run_remap(lane,
                 &(sm_remap){SM_MOVE, from, call->inputs[SM_IMAGE], .orientation = TRANSPOSED});
    filter(lane, &to, &from, axis_of(call, true), axis_of(call, false));
    sm_run_remap(lane, &(sm_remap){SM_MOVE, call->output, to, .orientation = TRANSPOSED});
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_image *to = &call->output, *from = &call->inputs[SM_IMAGE];
    if (to->shape.width == from->shape.width && to->shape.height == from->shape.height)
        sm_copy_image(lane, to, from);
    else if (call->args.values[FILTER].integer == NEAREST)
        pick_nearest(call, lane);
    else if (goes_down_first(call))
        filter_transposed(call, lane);
    else
        filter(lane, to, from, axis_of(call, false), axis_of(call, true));
}

const sm_op sm_op_resize = {
    .name = "resize",
    .summary = "Makes a picture smaller or larger, without aliasing.",
    .inputs = {[SM_IMAGE] = {"image", "Any image.", true}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};
