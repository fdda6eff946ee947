/* A turn by any angle. Whole quarters only move pixels, so they take samples of any type. */
#include "kernels/ops/warp/canvas.h"
#include "kernels/primitives/remap.h"

enum { ANGLE, EXPAND, BACKGROUND };

static const sm_param params[] = {
    [ANGLE] = {"angle", SM_PARAM_NUMBER, "90", "In degrees, clockwise.", .min = -3600, .max = 3600},
    [EXPAND] = {"expand", SM_PARAM_BOOLEAN, "true",
                .help = "Makes room for the corners. Otherwise the size stays."},
    [BACKGROUND] = SM_BACKGROUND_PARAM,
    {0},
};

static const char *const examples[] = {"angle=90", "angle=180", "angle=-90", "angle=12.5", NULL};

/* 0 if the turn is none of the eight. */
static int orientation_of(const sm_call *call) {
    static const int by_quarters[] = {SM_UPRIGHT, 6, 3, 8};
    const sm_shape from = call->inputs[SM_IMAGE].shape;
    const double angle = call->args.values[ANGLE].numbers[0];
    const bool fits = call->args.values[EXPAND].integer || from.width == from.height;
    return fmod(angle, fits ? 90 : 180) == 0 ? by_quarters[(int)(angle / 90) & 3] : 0;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape from = call->inputs[SM_IMAGE].shape;
    const double angle = call->args.values[ANGLE].numbers[0] * M_PI / 180;
    const double c = fabs(cos(angle)), s = fabs(sin(angle)), slack = 1e-6;
    call->transposes = s > c;
    if (orientation_of(call)) {
        call->output.shape = sm_upright_shape(from, orientation_of(call));
        call->work = sm_call_passes(call, 1);
        return true;
    }
    if (!call->args.values[EXPAND].integer)
        return sm_plan_canvas(call, from.width, from.height, error);
    return sm_plan_canvas(call, (int)ceil(c * from.width + s * from.height - slack),
                          (int)ceil(s * from.width + c * from.height - slack), error);
}

static void run(sm_call *call, sm_lane *lane) {
    const int orientation = orientation_of(call);
    if (orientation)
        sm_run_remap(lane, &(sm_remap){SM_MOVE, call->output, call->inputs[SM_IMAGE],
                                       .orientation = orientation});
    else
        sm_turn_on_canvas(call, lane, call->args.values[ANGLE].numbers[0]);
}

const sm_op sm_op_rotate = {
    .name = "rotate",
    .summary = "Turns a picture by any angle.",
    .inputs = {[SM_IMAGE] = {"image", "Any picture; for whole quarters, any image.", true}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};
