/* The absolute difference of an image from another, or from a value, with its statistics. */
#include <float.h>
#include <jansson.h>

#include "kernels/ops/absdiff/difference.h"
#include "kernels/primitives/grey.h"
#include "kernels/primitives/ignore.h"
#include "kernels/primitives/pass.h"

enum { OTHER = SM_IMAGE + 1, MASK };
enum { VALUE, THRESHOLD, SIZES, IGNORE, OUTPUT };
enum { EQUAL, PAD };
enum { DIFFERENCE, CHANGES };

static const char *const sizes[] = {"equal", "pad", NULL};
static const char *const outputs[] = {"difference", "mask", NULL};

static const sm_param params[] = {
    [VALUE] = {"value", SM_PARAM_NUMBERS,
               .help = "A flat colour to compare with, in place of other: one number, or one per "
                       "channel."},
    [THRESHOLD] = {"threshold", SM_PARAM_NUMBER, "0",
                   "A pixel counts as changed when a channel differs by more than this.", .min = 0,
                   .max = FLT_MAX},
    [SIZES] = {"sizes", SM_PARAM_CHOICE, "equal",
               "Whether the two sizes must be equal, or the smaller is padded on the right and "
               "below. Padding counts as changed. With pad, mask may be smaller too, and pixels "
               "beyond it are compared.",
               .choices = sizes},
    [IGNORE] = SM_IGNORE_PARAM,
    [OUTPUT] = {"output", SM_PARAM_CHOICE, "difference",
                "What the picture shows: the difference itself, or a mask that is white where a "
                "pixel has changed.",
                .choices = outputs},
    {0},
};

static const sm_field result[] = {
    {"changed", "integer", .help = "Pixels with a channel above the threshold."},
    {"fraction", "number",
     .help = "Changed pixels as a share of those that mask and ignore do not leave out."},
    {"max", "number", .help = "The largest difference.", .nullable = true},
    {"mean", "number", .help = "The mean difference over all channels.", .nullable = true},
    {"mse", "number", .help = "The mean squared difference.", .nullable = true},
    {"psnr", "number",
     .help = "Peak signal-to-noise ratio in decibels; null if the inputs are equal.",
     .nullable = true},
    {"box", "object", .help = "x, y, width and height of the changed area; null if there is none.",
     .nullable = true, .members = sm_box_members},
    {0},
};

static const char *const examples[] = {
    "",
    "threshold=100",
    "threshold=250.5",
    "sizes=pad",
    "value=100",
    "value=300&threshold=99",
    "value=9,99,120",
    "output=mask&threshold=30&ignore=2,1,9,4",
    NULL,
};

SM_PASS(mark_changes, sm_mark_change, sm_change_mask)

static bool pads(const sm_call *call) {
    return call->args.values[SIZES].integer == PAD;
}

/* Once the plan has passed, it cannot fail. */
static bool find_shape(sm_shape *shape, const sm_call *call, sm_error *error) {
    const sm_shape a = call->inputs[SM_IMAGE].shape, b = call->inputs[OTHER].shape;
    const int count = call->args.values[VALUE].count;
    *shape = (sm_shape){a.width, a.height, sm_colours(a), a.dtype, false};
    if (sm_call_has(call, OTHER))
        return sm_check_sizes(a, b, pads(call), error) && sm_promote_shapes(shape, a, b, error);
    return count == 1 || count == sm_colours(a) || count == a.channels ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "`value` has %d numbers and `image` has %d channel%s; give one number, or "
                   "one per channel",
                   count, a.channels, a.channels == 1 ? "" : "s");
}

static sm_shape shape_of(const sm_call *call) {
    sm_shape shape;
    find_shape(&shape, call, &(sm_error){0});
    return shape;
}

static bool plan(sm_call *call, sm_error *error) {
    const bool other = sm_call_has(call, OTHER), value = call->args.values[VALUE].given;
    if (other && value)
        return sm_fail(error, SM_BAD_PARAMETER, "give `other` or `value`, not both");
    if (!other && !value)
        return sm_fail(error, SM_MISSING_INPUT,
                       "absdiff needs a second image `other` (curl -F image=@a.png -F "
                       "other=@b.png) or a `value`");
    if (!find_shape(&call->output.shape, call, error))
        return false;
    call->work = sm_call_passes(call, 1);
    call->scratch = SM_MIB + call->output.shape.height * sizeof(sm_changes);
    if (call->args.values[OUTPUT].integer == CHANGES) {
        call->work *= 3;
        call->scratch += sm_image_size(call->output.shape);
        call->output.shape = sm_grey_shape(call->output.shape, SM_GREY_8);
    }
    return sm_plan_ignoring(call, MASK, pads(call), error);
}

/* Fills in the flat colour, which is opaque unless it says otherwise, and rounded for integer
 * samples as OpenCV rounds it. Returns whether the type can hold it. */
static bool spread_value(sm_difference *d, const sm_value *value) {
    const sm_shape shape = d->a.shape;
    const bool whole = !sm_dtype_is_float(shape.dtype);
    bool fits = true;
    for (int c = 0; c < shape.channels; c++) {
        double number = c < value->count        ? value->numbers[c]
                        : c < sm_colours(shape) ? value->numbers[0]
                                                : sm_dtype_peak(shape.dtype);
        if (whole)
            number = rint(number);
        else if (shape.dtype == SM_F32)
            number = (float)SM_CLAMP(number, -FLT_MAX, FLT_MAX);
        fits &= !whole ||
                (number >= sm_dtype_floor(shape.dtype) && number <= sm_dtype_peak(shape.dtype));
        d->value[c] = number;
    }
    return fits;
}

static sm_difference difference_of(const sm_call *call, sm_image to, sm_image mask) {
    sm_difference d = {.to = to,
                       .a = call->inputs[SM_IMAGE],
                       .b = call->inputs[OTHER],
                       .mask = mask,
                       .threshold = call->args.values[THRESHOLD].numbers[0]};
    const bool second_plain = d.b.data ? sm_same_shape(d.b.shape, d.to.shape)
                                       : spread_value(&d, &call->args.values[VALUE]);
    d.plain = second_plain && sm_same_shape(d.a.shape, d.to.shape) && !d.mask.data;
    const sm_shape rgba = {d.to.shape.width, d.to.shape.height, 4, SM_U8, true};
    d.rgba = sm_same_shape(d.a.shape, rgba) && sm_same_shape(d.b.shape, rgba) && !d.mask.data;
    return d;
}

static void run(sm_call *call, sm_lane *lane) {
    static __typeof__(sm_absdiff_cpu) *const on[] = {sm_absdiff_cpu, SM_IF_CUDA(sm_absdiff_cuda)};
    const bool marks = call->args.values[OUTPUT].integer == CHANGES;
    sm_image to = call->output;
    if (marks && !sm_lane_image(lane, &to, shape_of(call)))
        return;
    const sm_difference d = difference_of(call, to, sm_allowed_pixels(call, MASK, lane));
    on[lane->backend->id](call, lane, d);
    if (marks)
        mark_changes(lane, &(sm_change_mask){call->output, d}, sm_pixels(to.shape, 16));
}

static json_t *number_or_null(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *report(const sm_call *call) {
    const sm_changes *c = call->measurements;
    const sm_shape shape = shape_of(call);
    const double pixels = SM_MAX(c->pixels, 1), peak = sm_dtype_peak(shape.dtype);
    const double mse = c->squares / (pixels * shape.channels);
    json_t *box = c->changed == 0
                      ? json_null()
                      : json_pack("{sisisisi}", "x", c->left, "y", c->top, "width",
                                  c->right - c->left + 1, "height", c->bottom - c->top + 1);
    json_t *max =
        sm_dtype_is_float(shape.dtype) ? number_or_null(c->max) : json_integer((json_int_t)c->max);
    return json_pack("{sIsfsososososo}", "changed", (json_int_t)c->changed, "fraction",
                     c->changed / pixels, "max", max, "mean",
                     number_or_null(c->sum / (pixels * shape.channels)), "mse", number_or_null(mse),
                     "psnr", mse > 0 ? number_or_null(10 * log10(peak * peak / mse)) : json_null(),
                     "box", box);
}

const sm_op sm_op_absdiff = {
    .name = "absdiff",
    .summary = "The absolute difference from another image or a value, with its statistics.",
    .inputs = {[SM_IMAGE] = {"image", "Any image.", true},
               [OTHER] = {"other", "The image to compare with, unless value is given.", false},
               [MASK] = {"mask", "Where it is zero, pixels are ignored and the output is zero.",
                         .is_mask = true}},
    .params = params,
    .result = result,
    .examples = examples,
    .makes_data = true,
    .plan = plan,
    .run = {run, run},
    .report = report,
};
