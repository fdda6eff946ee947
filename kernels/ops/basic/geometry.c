/* The operations that only move pixels: crop and flip. */
#include "kernels/primitives/remap.h"
#include "kernels/runtime/op.h"

enum { X, Y, WIDTH, HEIGHT };
enum { CROP, FLIP };

static const char *const axes[] = {"horizontal", "vertical", NULL};

static const sm_param crop_params[] = {
    [X] = {"x", SM_PARAM_INTEGER, "0", "The left edge, in the upright picture.", .min = 0,
           .max = SM_MAX_SIDE},
    [Y] = {"y", SM_PARAM_INTEGER, "0", "The top edge.", .min = 0, .max = SM_MAX_SIDE},
    [WIDTH] = {"width", SM_PARAM_INTEGER,
               .help = "In pixels. Without it, the rectangle reaches the right edge.", .min = 1,
               .max = SM_MAX_SIDE},
    [HEIGHT] = {"height", SM_PARAM_INTEGER,
                .help = "In pixels. Without it, the rectangle reaches the bottom edge.", .min = 1,
                .max = SM_MAX_SIDE},
    {0},
};
static const sm_param flip_params[] = {
    {"axis", SM_PARAM_CHOICE, "horizontal", "horizontal swaps left and right.", .choices = axes},
    {0}};

static const char *const crops[] = {"x=3&y=1", "width=5&height=2", NULL};
static const char *const flips[] = {"", "axis=vertical", NULL};

static int orientation_of(const sm_call *call) {
    static const int by_axis[] = {2, 4};
    return call->op->variant == FLIP ? by_axis[call->args.values[0].integer] : SM_UPRIGHT;
}

static bool plan_crop(sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    const sm_shape whole = call->inputs[SM_IMAGE].shape;
    const int x = args[X].integer, y = args[Y].integer;
    sm_shape *part = &call->output.shape;
    part->width = args[WIDTH].given ? args[WIDTH].integer : SM_MAX(whole.width - x, 1);
    part->height = args[HEIGHT].given ? args[HEIGHT].integer : SM_MAX(whole.height - y, 1);
    return (x + part->width <= whole.width && y + part->height <= whole.height) ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "%dx%d at x=%d, y=%d reaches outside the %dx%d picture; crop within it",
                   part->width, part->height, x, y, whole.width, whole.height);
}

static bool plan(sm_call *call, sm_error *error) {
    call->output.shape = call->inputs[SM_IMAGE].shape;
    call->work = sm_call_passes(call, 1);
    return call->op->variant != CROP || plan_crop(call, error);
}

static void run(sm_call *call, sm_lane *lane) {
    sm_remap r = {SM_MOVE, call->output, call->inputs[SM_IMAGE],
                  .orientation = orientation_of(call)};
    if (call->op->variant == CROP)
        r.offset = (sm_point){call->args.values[X].integer, call->args.values[Y].integer};
    sm_run_remap(lane, &r);
}

#define GEOMETRY(which, its_name, its_params, its_examples, its_summary)                           \
    {                                                                                              \
        .name = (its_name), .summary = (its_summary), .variant = (which),                          \
        .inputs = {[SM_IMAGE] = {"image", "Any image.", true}}, .params = (its_params),            \
        .examples = (its_examples), .plan = plan, .run = {run, run},                               \
    }

const sm_op sm_op_crop = GEOMETRY(CROP, "crop", crop_params, crops, "Cuts out a rectangle.");
const sm_op sm_op_flip = GEOMETRY(FLIP, "flip", flip_params, flips, "Mirrors a picture.");
