/* Resizing, with Pillow's filters and its placing of them. */
#include "kernels/resample/resample.h"
#include "kernels/resample/separable.h"

enum { WIDTH, HEIGHT, FIT, FILTER };
enum { CONTAIN, COVER, FILL };
enum { LANCZOS, LINEAR, NEAREST };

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
    const int inputs = down ? from.height : from.width;
    return (axis){inputs, args[FILTER].integer,
                  (scales[down] - scale) * (down ? to.height : to.width) / 2, scale};
}

static double reach_of(const axis *a) {
    return (a->filter == LANCZOS ? 3 : 1) * SM_MAX(a->scale, 1);
}

static int taps_of(axis a) {
    return (int)SM_MIN(ceil(2 * reach_of(&a)) + 1, a.inputs);
}

/* One sine gives both of Lanczos's, since sin 3u = 3 sin u - 4 sin^3 u. */
static double weight_at(int filter, double x) {
    if (filter == LINEAR || fabs(x) < 1e-9)
        return SM_MAX(1 - fabs(x), 0);
    const double u = M_PI * x / 3, s = sin(u);
    return fabs(x) < 3 ? s * s * (3 - 4 * s * s) / (3 * u * u) : 0;
}

static int fill_weights(const void *context, int index, int taps, float *weights) {
    const axis *a = context;
    const double centre = a->start + (index + 0.5) * a->scale;
    const int start = SM_CLAMP((int)(centre - reach_of(a) + 0.5), 0, a->inputs - taps);
    double total = 0;
    for (int k = 0; k < taps; k++)
        total += weights[k] =
            (float)weight_at(a->filter, (start + k + 0.5 - centre) / SM_MAX(a->scale, 1));
    for (int k = 0; k < taps; k++)
        weights[k] = (float)(weights[k] / total);
    return start;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    if (!args[WIDTH].given && !args[HEIGHT].given)
        return sm_fail(error, SM_BAD_PARAMETER, "resize needs a `width`, a `height`, or both");
    call->output.shape = shape_of(args, call->inputs[SM_IMAGE].shape);
    if (args[FILTER].integer == NEAREST)
        call->scratch = call->host_scratch =
            sizeof(int) * (call->output.shape.width + call->output.shape.height);
    else
        sm_plan_separable(call, taps_of(axis_of(call, false)), taps_of(axis_of(call, true)));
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

static void run(sm_call *call, sm_lane *lane) {
    const sm_image *from = &call->inputs[SM_IMAGE];
    const axis across = axis_of(call, false), down = axis_of(call, true);
    const sm_separable s = {call->output, *from, .premultiplies = from->shape.alpha,
                            .rounds_middle = from->shape.dtype == SM_U8 && !from->shape.alpha};
    if (s.to.shape.width == from->shape.width && s.to.shape.height == from->shape.height)
        sm_copy_image(lane, &s.to, from);
    else if (across.filter == NEAREST)
        pick_nearest(call, lane);
    else
        sm_run_separable(lane, s, (sm_weighting){taps_of(across), fill_weights, &across},
                         (sm_weighting){taps_of(down), fill_weights, &down});
}

const sm_op sm_op_resize = {
    .name = "resize",
    .summary = "Makes a picture smaller or larger, without aliasing.",
    .inputs = {[SM_IMAGE] = {"Any image.", true}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};
