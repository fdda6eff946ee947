/* A Gaussian blur with OpenCV's kernel size and border, and the unsharp mask that is made of it. */
#include "kernels/ops/resample/unsharp.h"
#include "kernels/primitives/separable.h"

enum { SIGMA, AMOUNT };
enum { MOST_SIGMA = 250, MOST_RADIUS = 4 * MOST_SIGMA };

static const sm_param params[] = {
    {"sigma", SM_PARAM_NUMBER, "1", "The Gaussian's standard deviation, in pixels.", .min = 0,
     .max = MOST_SIGMA},
    {0},
};

static const sm_param sharpen_params[] = {
    [SIGMA] = {"sigma", SM_PARAM_NUMBER, "1", "The size of the details that gain, in pixels.",
               .min = 0, .max = MOST_SIGMA},
    [AMOUNT] = {"amount", SM_PARAM_NUMBER, "1", "How much they gain: at 1 their contrast doubles.",
                .min = 0, .max = 100},
    {0},
};

static const char *const examples[] = {"sigma=1.3", NULL};

typedef struct {
    int side, radius;
    const double *bell; /* by the distance from the middle */
} axis;

static int radius_of(const sm_call *call) {
    const double reach = call->inputs[SM_IMAGE].shape.dtype == SM_U8 ? 3 : 4;
    return (int)rint(2 * reach * call->args.values[SIGMA].numbers[0] + 1) / 2;
}

static sm_weight_layout layout_of(int radius, int side) {
    return (sm_weight_layout){SM_MIN(2 * radius + 1, side), radius};
}

/* Beyond an edge the picture is mirrored about its last pixel. */
static int mirrored(int at, int side) {
    while (side > 1 && (at < 0 || at >= side))
        at = at < 0 ? -at : 2 * (side - 1) - at;
    return side > 1 ? at : 0;
}

static int fill_weights(const void *context, int index, int taps, double *weights) {
    const axis *a = context;
    const int start = SM_CLAMP(index - a->radius, 0, a->side - taps);
    for (int k = -a->radius; k <= a->radius; k++)
        weights[mirrored(index + k, a->side) - start] += a->bell[SM_MAX(k, -k)];
    return start;
}

static bool plan(sm_call *call, sm_error *error) {
    (void)error;
    const sm_shape shape = call->output.shape = call->inputs[SM_IMAGE].shape;
    sm_plan_separable(call, shape, shape, layout_of(radius_of(call), shape.width),
                      layout_of(radius_of(call), shape.height));
    return true;
}

/* OpenCV's weights for these types are whole parts, with each error carried inwards. */
static void round_bell(double *bell, int radius, double parts) {
    double carried = 0;
    bell[0] = 1;
    for (int k = radius; k > 0; k--) {
        const double wanted = bell[k] * parts + carried;
        carried = wanted - rint(wanted);
        bell[k] = rint(wanted) / parts;
        bell[0] -= 2 * bell[k];
    }
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_shape shape = call->output.shape;
    const double sigma = call->args.values[SIGMA].numbers[0];
    const int radius = radius_of(call);
    double bell[MOST_RADIUS + 1] = {1}, total = 1;
    for (int k = 1; k <= radius; k++)
        total += 2 * (bell[k] = exp(-k * k / (2 * sigma * sigma)));
    for (int k = 0; k <= radius; k++)
        bell[k] /= total;
    if (shape.dtype == SM_U8 || shape.dtype == SM_U16)
        round_bell(bell, radius, sm_dtype_peak(shape.dtype) + 1);
    /* An opaque pixel counts exactly once, so it gets the colours that it would without alpha. */
    const sm_separable s = {call->output, call->inputs[SM_IMAGE],
                            .alpha_unit = (float)sm_dtype_peak(shape.dtype)};
    sm_run_separable(lane, s,
                     (sm_weighting){layout_of(radius, shape.width), fill_weights,
                                    &(axis){shape.width, radius, bell}},
                     (sm_weighting){layout_of(radius, shape.height), fill_weights,
                                    &(axis){shape.height, radius, bell}});
}

static bool plan_sharpening(sm_call *call, sm_error *error) {
    const bool ok = plan(call, error);
    call->work += sm_call_passes(call, 2);
    return ok;
}

static void sharpen(sm_call *call, sm_lane *lane) {
    run(call, lane);
    sm_unsharp(lane, &(sm_unsharp_mask){call->output, call->inputs[SM_IMAGE],
                                        call->args.values[AMOUNT].numbers[0]});
}

const sm_op sm_op_blur = {
    .name = "blur",
    .summary = "A Gaussian blur.",
    .inputs = {[SM_IMAGE] = {"image", "Any image.", true}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};

const sm_op sm_op_sharpen = {
    .name = "sharpen",
    .summary = "Raises the contrast of fine details, by an unsharp mask.",
    .inputs = {[SM_IMAGE] = {"image", "Any image.", true}},
    .params = sharpen_params,
    .examples = examples,
    .plan = plan_sharpening,
    .run = {sharpen, sharpen},
};
