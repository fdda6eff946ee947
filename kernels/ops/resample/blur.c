/* A Gaussian blur, and the unsharp mask that is made of it. */
#include "kernels/ops/resample/unsharp.h"
#include "kernels/primitives/gaussian.h"
#include "kernels/primitives/pass.h"

enum { SIGMA, AMOUNT };

static const sm_param params[] = {
    {"sigma", SM_PARAM_NUMBER, "1", "The Gaussian's standard deviation, in pixels.", .min = 0,
     .max = SM_MOST_SIGMA},
    {0},
};

static const sm_param sharpen_params[] = {
    [SIGMA] = {"sigma", SM_PARAM_NUMBER, "1", "The size of the details that gain, in pixels.",
               .min = 0, .max = SM_MOST_SIGMA},
    [AMOUNT] = {"amount", SM_PARAM_NUMBER, "1", "How much they gain: at 1 their contrast doubles.",
                .min = 0, .max = 100},
    {0},
};

static const char *const examples[] = {"sigma=1.3", NULL};

SM_PASS(unsharp_pixels, sm_unsharp_pixel, sm_unsharp_mask)

static bool plan(sm_call *call, sm_error *error) {
    (void)error;
    call->output.shape = call->inputs[SM_IMAGE].shape;
    sm_plan_gaussian(call, call->output.shape, call->args.values[SIGMA].numbers[0]);
    return true;
}

static void run(sm_call *call, sm_lane *lane) {
    sm_gaussian(lane, &call->output, &call->inputs[SM_IMAGE], call->args.values[SIGMA].numbers[0]);
}

static bool plan_sharpening(sm_call *call, sm_error *error) {
    const bool ok = plan(call, error);
    call->work += sm_call_passes(call, 2);
    return ok;
}

static void sharpen(sm_call *call, sm_lane *lane) {
    run(call, lane);
    const sm_unsharp_mask m = {call->output, call->inputs[SM_IMAGE],
                               call->args.values[AMOUNT].numbers[0]};
    unsharp_pixels(lane, &m, sm_pixels(m.to.shape, 4 * m.to.shape.channels));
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
