/* The operation that makes one picture of two, sample by sample. */
#include "kernels/ops/combine/combine.h"

#include "kernels/runtime/op.h"

enum { OTHER = SM_IMAGE + 1 };
enum { MODE };

static const char *const modes[] = {"min", "max", "add", "subtract", "multiply", NULL};

static const sm_param params[] = {
    [MODE] = {"mode", SM_PARAM_CHOICE, "max",
              "How each pair of samples is combined. subtract takes other from image, and multiply "
              "scales so that white changes nothing. Integers are clamped to their type's range.",
              .choices = modes},
    {0},
};

static const char *const examples[] = {"mode=min",      "mode=max",      "mode=add",
                                       "mode=subtract", "mode=multiply", NULL};

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape a = call->inputs[SM_IMAGE].shape, b = call->inputs[OTHER].shape;
    if (a.width != b.width || a.height != b.height)
        return sm_fail(error, SM_MISMATCHED_INPUTS,
                       "`image` is %dx%d and `other` is %dx%d; send equal sizes", a.width, a.height,
                       b.width, b.height);
    if (!sm_promote_shapes(&call->output.shape, a, b, error))
        return false;
    call->work = sm_call_passes(call, 2);
    return true;
}

static void run(sm_call *call, sm_lane *lane) {
    static __typeof__(sm_combine_cpu) *const on[] = {sm_combine_cpu, SM_IF_CUDA(sm_combine_cuda)};
    sm_combination k = {call->output, call->inputs[SM_IMAGE], call->inputs[OTHER],
                        .mode = call->args.values[MODE].integer};
    k.bytes = k.to.shape.dtype == SM_U8 && sm_same_shape(k.a.shape, k.to.shape) &&
              sm_same_shape(k.b.shape, k.to.shape);
    on[lane->backend->id](lane, &k);
}

const sm_op sm_op_combine = {
    .name = "combine",
    .summary =
        "Combines two pictures pixel by pixel: their minimum, maximum, sum, difference or product.",
    .inputs = {[SM_IMAGE] = {"image", "Any image.", true},
               [OTHER] = {"other", "An image of the same size.", true}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};
