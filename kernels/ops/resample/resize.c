/* The resize operation: the size that its arguments ask for, and what of the picture that shows. */
#include "kernels/ops/resample/subject.h"
#include "kernels/primitives/gravity.h"
#include "kernels/primitives/layers.h"
#include "kernels/primitives/resample.h"
#include "kernels/runtime/orientation.h"

enum { WIDTH, HEIGHT, FIT, FILTER, ENLARGE, GRAVITY, FOCUS, BACKGROUND };
enum { CONTAIN, COVER, FILL, PAD };
enum { FAST = SM_NEAREST + 1 };
enum { SMART = SM_GRAVITY_COUNT };

/* Under `fast`, Lanczos's filter still shrinks by so much, which hides the decoder's coarser one.
 */
#define LAST_FACTOR 1.5

static const char *const fits[] = {"contain", "cover", "fill", "pad", NULL};
static const char *const filters[] = {"lanczos", "linear", "nearest", "fast", NULL};
static const char *const gravities[] = {SM_GRAVITIES, "smart", NULL};

static const sm_param params[] = {
    [WIDTH] =
        {"width", SM_PARAM_INTEGER,
         .help =
             "In pixels. Without it, it follows from the other side and the picture's proportions.",
         .min = 1, .max = SM_MAX_SIDE},
    [HEIGHT] =
        {"height", SM_PARAM_INTEGER,
         .help =
             "In pixels. Without it, it follows from the other side and the picture's proportions.",
         .min = 1, .max = SM_MAX_SIDE},
    [FIT] = {"fit", SM_PARAM_CHOICE, "contain",
             "With both sides: fit within them, cover them and crop the rest, stretch, or fit "
             "within them and pad the rest.",
             .choices = fits},
    [FILTER] = {"filter", SM_PARAM_CHOICE, "lanczos",
                "How pixels are mixed. fast is lanczos, but may shrink a JPEG as it is decoded.",
                .choices = filters},
    [ENLARGE] = {"enlarge", SM_PARAM_BOOLEAN, "true",
                 .help = "Whether a picture that is too small is made larger."},
    [GRAVITY] = {"gravity", SM_PARAM_CHOICE, "centre",
                 "The part that cover keeps, or where pad puts the picture. smart looks for the "
                 "subject.",
                 .choices = gravities, .unalias = sm_gravity_named},
    [FOCUS] = {"focus", SM_PARAM_NUMBERS,
               .help = "X,Y as shares of the sides: the point that cover keeps as near to the "
                       "middle as it can, in place of gravity.",
               .min = 0, .max = 1},
    [BACKGROUND] = {"background", SM_PARAM_COLOUR, "ffffff", .help = "What pad fills with."},
    {0},
};

static const char *const examples[] = {"width=13&height=40&fit=fill",
                                       "width=31&height=9&fit=cover&filter=linear",
                                       "width=50&height=50&filter=nearest",
                                       "width=7&height=12&fit=cover&gravity=smart",
                                       "width=20&height=20&fit=pad&background=ff800080",
                                       NULL};

static int fit_of(const sm_value *args) {
    return args[WIDTH].given && args[HEIGHT].given ? args[FIT].integer : CONTAIN;
}

static sm_shape original_of(const sm_call *call) {
    return call->original.halvings ? call->original.shape : call->inputs[SM_IMAGE].shape;
}

/* Of the picture itself, without any padding. */
static sm_shape resized_shape(const sm_value *args, sm_shape from) {
    const int width = args[WIDTH].integer, height = args[HEIGHT].integer;
    const bool by_width =
        !height || (width && (double)width * from.height <= (double)height * from.width);
    const bool exact = fit_of(args) == COVER || fit_of(args) == FILL;
    sm_shape to = from;
    to.width = exact || by_width ? width : sm_in_proportion(from.width, from.height, height);
    to.height = exact || !by_width ? height : sm_in_proportion(from.height, from.width, width);
    if (!args[ENLARGE].integer) {
        to.width = SM_MIN(to.width, from.width);
        to.height = SM_MIN(to.height, from.height);
    }
    return to;
}

/* The original's pixels for each of the output's. */
static double scale_of(const sm_call *call, sm_shape to, bool down) {
    const sm_shape from = original_of(call);
    const double scales[] = {(double)from.width / to.width, (double)from.height / to.height};
    return fit_of(call->args.values) == COVER ? SM_MIN(scales[0], scales[1]) : scales[down];
}

/* A shrunk picture's last stored pixel may reach beyond the original, and that part is left out. */
static sm_margins shrunk_margins(const sm_call *call, sm_margins m, bool down) {
    const sm_shape from = call->original.shape, given = call->inputs[SM_IMAGE].shape;
    const sm_point first = sm_stored_point(call->original.orientation, 2, 2, 0, 0);
    const bool reversed =
        down != sm_orientation_transposes(call->original.orientation) ? first.y : first.x;
    const double scale = ldexp(1, -call->original.halvings),
                 beyond =
                     down ? given.height - from.height * scale : given.width - from.width * scale;
    return (sm_margins){m.before * scale + reversed * beyond, m.after * scale + !reversed * beyond};
}

/* `focus` is NULL where gravity decides. */
static sm_margins margins_of(const sm_call *call, sm_shape to, bool down, const double *focus) {
    const sm_value *args = call->args.values;
    const sm_shape from = original_of(call);
    const int inputs = down ? from.height : from.width, outputs = down ? to.height : to.width;
    const double scale = scale_of(call, to, down),
                 cut = ((double)inputs / outputs - scale) * outputs;
    double before = focus ? SM_CLAMP(focus[down] * inputs - scale * outputs / 2, 0, cut)
                          : cut * sm_gravity_halves(args[GRAVITY].integer, down) / 2;
    if (scale == 1 && (focus || !args[ENLARGE].integer))
        before = floor(before + 1e-6); /* a plain crop, which half a pixel would blur */
    const sm_margins m = {before, SM_MAX(cut - before, 0)};
    return call->original.halvings ? shrunk_margins(call, m, down) : m;
}

static sm_resampling resampling_of(const sm_call *call, const double *focus) {
    const sm_value *args = call->args.values;
    const sm_shape to = resized_shape(args, original_of(call));
    return (sm_resampling){{.shape = to},
                           call->inputs[SM_IMAGE],
                           args[FILTER].integer == FAST ? SM_LANCZOS : args[FILTER].integer,
                           margins_of(call, to, false, focus),
                           margins_of(call, to, true, focus)};
}

static bool seeks_subject(const sm_value *args) {
    return fit_of(args) == COVER && args[GRAVITY].integer == SMART;
}

static bool check(const sm_value *args, sm_error *error) {
    if (!args[WIDTH].given && !args[HEIGHT].given)
        return sm_fail(error, SM_BAD_PARAMETER, "resize needs a `width`, a `height`, or both");
    if (args[FOCUS].given && args[FOCUS].count != 2)
        return sm_fail(error, SM_BAD_PARAMETER, "`focus` takes two numbers, such as 0.5,0.25");
    return !args[FOCUS].given || args[GRAVITY].integer == SM_CENTRE ||
           sm_fail(error, SM_BAD_PARAMETER, "give `gravity` or `focus`, but not both");
}

static bool plan_padding(sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    const sm_shape inner = call->output.shape;
    sm_shape *outer = &call->output.shape;
    *outer = sm_shape_on(inner, &args[BACKGROUND]);
    outer->width = args[WIDTH].integer;
    outer->height = args[HEIGHT].integer;
    outer->channels += inner.alpha && !outer->alpha;
    outer->alpha |= inner.alpha;
    call->scratch += sm_image_size(inner);
    call->work += 4 * (double)sm_image_size(*outer);
    return sm_check_greyable(inner, "image", error);
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    if (!check(args, error))
        return false;
    const sm_resampling r = resampling_of(call, NULL);
    const sm_shape from = original_of(call), to = call->output.shape = r.to.shape;
    sm_plan_resampling(call, &r);
    if (seeks_subject(args))
        sm_plan_subject(call);
    if (args[FILTER].integer == FAST) {
        call->least_width =
            (int)ceil(LAST_FACTOR * from.width / SM_MAX(scale_of(call, to, false), 1));
        call->least_height =
            (int)ceil(LAST_FACTOR * from.height / SM_MAX(scale_of(call, to, true), 1));
    }
    return fit_of(args) != PAD || plan_padding(call, error);
}

static void pad(sm_call *call, sm_lane *lane, sm_resampling r) {
    const sm_value *args = call->args.values;
    const sm_shape outer = call->output.shape;
    if (!sm_lane_image(lane, &r.to, r.to.shape))
        return;
    sm_resample(lane, &r);
    sm_layers l = {
        call->output, .above = r.to, .replaces = true,
        .at = {sm_gravity_offset(args[GRAVITY].integer, false, outer.width - r.to.shape.width),
               sm_gravity_offset(args[GRAVITY].integer, true, outer.height - r.to.shape.height)}};
    sm_set_background(&l, &args[BACKGROUND]);
    sm_lay(lane, &l);
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_value *args = call->args.values;
    sm_resampling r = resampling_of(call, args[FOCUS].given ? args[FOCUS].numbers : NULL);
    double subject[2];
    if (seeks_subject(args) && sm_find_subject(lane, &r, subject))
        r = resampling_of(call, subject);
    if (fit_of(args) == PAD) {
        pad(call, lane, r);
        return;
    }
    r.to = call->output;
    sm_resample(lane, &r);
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
