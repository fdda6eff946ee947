/* The operations that lay one thing over another: composite and flatten. */
#include "kernels/primitives/gravity.h"
#include "kernels/primitives/layers.h"
#include "kernels/primitives/promote.h"
#include "kernels/primitives/resample.h"

enum { OTHER = SM_IMAGE + 1 };
enum { GRAVITY, X, Y, OPACITY, SCALE };
enum { BACKGROUND };

static const char *const gravities[] = {SM_GRAVITIES, NULL};

static const sm_param params[] = {
    [GRAVITY] = {"gravity", SM_PARAM_CHOICE,
                 .help = "Where other lies. Without it that is the centre; or, with x or y, "
                         "northwest.",
                 .choices = gravities, .unalias = sm_gravity_named},
    [X] = {"x", SM_PARAM_INTEGER,
           .help = "Moves other this many pixels to the right; or to the left, if gravity is in "
                   "the east.",
           .min = -SM_MAX_SIDE, .max = SM_MAX_SIDE},
    [Y] = {"y", SM_PARAM_INTEGER,
           .help = "Moves other this many pixels down; or up, if gravity is in the south.",
           .min = -SM_MAX_SIDE, .max = SM_MAX_SIDE},
    [OPACITY] = {"opacity", SM_PARAM_NUMBER, "1",
                 "How opaque other is made: its alpha is multiplied by this.", .min = 0, .max = 1},
    [SCALE] =
        {"scale", SM_PARAM_NUMBER,
         .help = "Resizes other to this share of image's width. Without it, other keeps its size.",
         .min = 0.001, .max = 1},
    {0},
};
static const sm_param flatten_params[] = {
    [BACKGROUND] = {"background", SM_PARAM_COLOUR, "ffffff",
                    .help = "What shows where the picture is transparent."},
    {0},
};

static const char *const examples[] = {"x=2&y=-1", "gravity=southeast&scale=0.4&opacity=0.6", NULL};
static const char *const flattenings[] = {"", "background=204080", NULL};

static sm_resampling scaling_of(const sm_call *call) {
    const sm_value *scale = &call->args.values[SCALE];
    const sm_shape own = call->inputs[OTHER].shape;
    sm_resampling r = {{.shape = own}, call->inputs[OTHER], .filter = SM_LANCZOS};
    if (scale->given) {
        r.to.shape.width =
            (int)SM_MAX(rint(scale->numbers[0] * call->inputs[SM_IMAGE].shape.width), 1);
        r.to.shape.height = sm_in_proportion(own.height, own.width, r.to.shape.width);
    }
    return r;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape below = call->inputs[SM_IMAGE].shape, above = call->inputs[OTHER].shape;
    sm_shape both;
    if (!sm_check_greyable(below, "image", error) || !sm_check_greyable(above, "other", error) ||
        !sm_promote_shapes(&both, below, above, error))
        return false;
    call->output.shape =
        (sm_shape){below.width, below.height, both.channels + below.alpha, both.dtype, below.alpha};
    call->work = sm_call_passes(call, 4);
    const sm_resampling r = scaling_of(call);
    if (sm_same_shape(r.to.shape, above))
        return true;
    sm_plan_resampling(call, &r);
    call->scratch += sm_image_size(r.to.shape);
    return r.to.shape.height <= SM_MAX_SIDE ||
           sm_fail(error, SM_IMAGE_TOO_LARGE,
                   "at that `scale`, `other` would be over %d pixels tall; give a smaller one",
                   SM_MAX_SIDE);
}

static int position(const sm_value *args, bool down, int room) {
    const int gravity = args[GRAVITY].given              ? args[GRAVITY].integer
                        : args[X].given || args[Y].given ? SM_NORTHWEST
                                                         : SM_CENTRE;
    const int shift = args[down ? Y : X].integer;
    return sm_gravity_offset(gravity, down, room) +
           (sm_gravity_halves(gravity, down) == 2 ? -shift : shift);
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_value *args = call->args.values;
    const sm_shape whole = call->output.shape;
    sm_resampling r = scaling_of(call);
    if (sm_same_shape(r.to.shape, r.from.shape))
        r.to = r.from;
    else if (sm_lane_image(lane, &r.to, r.to.shape))
        sm_resample(lane, &r);
    sm_lay(lane, &(sm_layers){call->output, call->inputs[SM_IMAGE], .above = r.to,
                              .at = {position(args, false, whole.width - r.to.shape.width),
                                     position(args, true, whole.height - r.to.shape.height)},
                              .opacity = args[OPACITY].numbers[0]});
}

static bool plan_flattening(sm_call *call, sm_error *error) {
    (void)error;
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    call->output.shape = shape.alpha ? sm_shape_on(shape, &call->args.values[BACKGROUND]) : shape;
    call->work = sm_call_passes(call, shape.alpha ? 4 : 1);
    return true;
}

static void flatten(sm_call *call, sm_lane *lane) {
    sm_layers l = {call->output, .above = call->inputs[SM_IMAGE], .opacity = 1};
    sm_set_background(&l, &call->args.values[BACKGROUND]);
    if (l.above.shape.alpha)
        sm_lay(lane, &l);
    else
        sm_copy_image(lane, &l.to, &l.above);
}

const sm_op sm_op_composite = {
    .name = "composite",
    .summary = "Lays another picture, such as a watermark, over this one.",
    .inputs = {[SM_IMAGE] = {"image", "A grey or RGB image.", true},
               [OTHER] = {"other", "What is laid over it, with its transparency.", true}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};

const sm_op sm_op_flatten = {
    .name = "flatten",
    .summary = "Lays a picture with alpha on a colour.",
    .inputs = {[SM_IMAGE] = {"image", "Any image.", true}},
    .params = flatten_params,
    .examples = flattenings,
    .plan = plan_flattening,
    .run = {flatten, flatten},
};
