/* The operation that signs a picture for a collection. */
#include "kernels/ops/keypoints/search/signature.h"

static const sm_param params[] = {{0}};

static sm_shape original_of(const sm_call *call) {
    return call->original.shape.width ? call->original.shape : call->inputs[SM_IMAGE].shape;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape, original = original_of(call),
                   small = sm_signed_shape(original.width, original.height);
    call->output.shape = small;
    call->least_width = small.width;
    call->least_height = small.height;
    sm_plan_signing(call, shape, original);
    call->host_scratch += sizeof(sm_signed_picture);
    return sm_check_picture(shape, "image", error);
}

static void run(sm_call *call, sm_lane *lane) {
    sm_signed_picture *made = sm_call_make_measurements(call, lane, sizeof *made);
    if (!made)
        return;
    *made = (sm_signed_picture){0};
    made->signature =
        sm_sign(lane, &call->inputs[SM_IMAGE], original_of(call), made->points, SM_STORED_POINTS);
}

const sm_op sm_op_sign = {
    .name = "sign",
    .inputs = {[SM_IMAGE] = {"image", .required = true}},
    .params = params,
    .measures = true,
    .draws_on_demand = true,
    .plan = plan,
    .run = {run, run},
};
