/* Fills what is enclosed, as SciPy's binary_fill_holes. */
#include "kernels/ops/regions/holes.h"

#include "kernels/primitives/grey.h"
#include "kernels/primitives/pass.h"

static const sm_param params[] = {{0}};
static const char *const examples[] = {"", NULL};

SM_PASS(fill_holes, sm_fill_hole, sm_holes)

static bool plan(sm_call *call, sm_error *error) {
    call->output.shape = sm_grey_shape(call->inputs[SM_IMAGE].shape, SM_GREY_8);
    return sm_plan_forest(call, error);
}

static void run(sm_call *call, sm_lane *lane) {
    sm_holes h = {call->output, {call->inputs[SM_IMAGE], .of_background = true}};
    sm_grow_forest(lane, &h.background);
    fill_holes(lane, &h, sm_pixels(h.to.shape, 8));
}

const sm_op sm_op_fill_holes = {
    .name = "fill_holes",
    .summary = "Fills the holes in shapes: whatever is not black becomes white, and so do the "
               "black areas that it encloses.",
    .inputs =
        {[SM_IMAGE] = {"image",
                       "Usually a thresholded picture. Black and transparent are the background.",
                       true}},
    .params = params,
    .examples = examples,
    .makes_data = true,
    .plan = plan,
    .run = {run, run},
};
