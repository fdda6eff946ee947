/* The absolute difference of an image from another, or from a value, with its statistics. */
#include <float.h>
#include <jansson.h>

#include "kernels/ops/absdiff/difference.h"

enum { OTHER = SM_IMAGE + 1, MASK };
enum { VALUE, THRESHOLD, SIZES };
enum { EQUAL, PAD };

static const char *const sizes[] = {"equal", "pad", NULL};

static const sm_param params[] = {
    [VALUE] = {"value", SM_PARAM_NUMBERS,
               .help = "A flat colour to compare with, in place of other: one number, or one per "
                       "channel."},
    [THRESHOLD] = {"threshold", SM_PARAM_NUMBER, "0",
                   "A pixel counts as changed when a channel differs by more than this.", .min = 0,
                   .max = FLT_MAX},
    [SIZES] = {"sizes", SM_PARAM_CHOICE, "equal",
               "Whether the two sizes must be equal, or the smaller is padded on the right and "
               "below. Padding counts as changed, and a smaller mask's padding allows.",
               .choices = sizes},
    {0},
};

static const sm_field box_members[] = {
    {"x", "integer", .help = "The left edge."},
    {"y", "integer", .help = "The top edge."},
    {"width", "integer", .help = "In pixels."},
    {"height", "integer", .help = "In pixels."},
    {0},
};

static const sm_field result[] = {
    {"changed", "integer", .help = "Pixels with a channel above the threshold."},
    {"fraction", "number", .help = "Changed pixels as a share of those that the mask allows."},
    {"max", "number", .help = "The largest difference.", .nullable = true},
    {"mean", "number", .help = "The mean difference over all channels.", .nullable = true},
    {"mse", "number", .help = "The mean squared difference.", .nullable = true},
    {"psnr", "number",
     .help = "Peak signal-to-noise ratio in decibels; null if the inputs are equal.",
     .nullable = true},
    {"box", "object", .help = "x, y, width and height of the changed area; null if there is none.",
     .nullable = true, .members = box_members},
    {0},
};

static const char *const examples[] = {
    "",          "threshold=100",          "threshold=250.5", "sizes=pad",
    "value=100", "value=300&threshold=99", "value=9,99,120",  NULL,
};

static bool plan_with_other(sm_call *call, sm_error *error) {
    const sm_shape a = call->inputs[SM_IMAGE].shape, b = call->inputs[OTHER].shape;
    if ((a.width != b.width || a.height != b.height) && call->args.values[SIZES].integer == EQUAL)
        return sm_fail(error, SM_MISMATCHED_INPUTS,
                       "`image` is %dx%d and `other` is %dx%d; send equal sizes, or sizes=pad",
                       a.width, a.height, b.width, b.height);
    return sm_promote_shapes(&call->output.shape, a, b, error);
}

static bool plan_with_value(sm_call *call, sm_error *error) {
    const sm_shape a = call->inputs[SM_IMAGE].shape;
    const int count = call->args.values[VALUE].count;
    if (count != 1 && count != sm_colours(a) && count != a.channels)
        return sm_fail(error, SM_MISMATCHED_INPUTS,
                       "`value` has %d numbers and `image` has %d channel%s; give one number, or "
                       "one per channel",
                       count, a.channels, a.channels == 1 ? "" : "s");
    call->output.shape = (sm_shape){a.width, a.height, sm_colours(a), a.dtype, false};
    return true;
}

static bool check_mask(const sm_call *call, sm_error *error) {
    const sm_shape out = call->output.shape, mask = call->inputs[MASK].shape;
    const bool within = mask.width <= out.width && mask.height <= out.height;
    const bool equal = mask.width == out.width && mask.height == out.height;
    return equal || (within && call->args.values[SIZES].integer == PAD) ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "`mask` is %dx%d and the difference is %dx%d; send a mask of that size%s",
                   mask.width, mask.height, out.width, out.height, within ? ", or sizes=pad" : "");
}

static bool plan(sm_call *call, sm_error *error) {
    const bool other = sm_call_has(call, OTHER), value = call->args.values[VALUE].given;
    if (other && value)
        return sm_fail(error, SM_BAD_PARAMETER, "give `other` or `value`, not both");
    if (!other && !value)
        return sm_fail(error, SM_MISSING_INPUT,
                       "absdiff needs a second image `other` (curl -F image=@a.png -F "
                       "other=@b.png) or a `value`");
    if (!(other ? plan_with_other(call, error) : plan_with_value(call, error)))
        return false;
    call->work = sm_call_passes(call, 1);
    call->scratch = SM_MIB + call->output.shape.height * sizeof(sm_changes);
    return !sm_call_has(call, MASK) || check_mask(call, error);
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

sm_difference sm_difference_of(const sm_call *call) {
    sm_difference d = {.to = call->output,
                       .a = call->inputs[SM_IMAGE],
                       .b = call->inputs[OTHER],
                       .mask = call->inputs[MASK],
                       .threshold = call->args.values[THRESHOLD].numbers[0]};
    const bool second_plain = d.b.data ? sm_same_shape(d.b.shape, d.to.shape)
                                       : spread_value(&d, &call->args.values[VALUE]);
    d.plain = second_plain && sm_same_shape(d.a.shape, d.to.shape) && !d.mask.data;
    const sm_shape rgba = {d.to.shape.width, d.to.shape.height, 4, SM_U8, true};
    d.rgba = sm_same_shape(d.a.shape, rgba) && sm_same_shape(d.b.shape, rgba) && !d.mask.data;
    return d;
}

static json_t *number_or_null(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *report(const sm_call *call) {
    const sm_changes *c = call->measurements;
    const sm_shape shape = call->output.shape;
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
    .run = {sm_absdiff_cpu, SM_IF_CUDA(sm_absdiff_cuda)},
    .report = report,
};
