#include "server/jobs/warm.h"

#include <stdio.h>

#include "kernels/op.h"

enum { WIDTH = 16, HEIGHT = 8 };

/* An example that doesn't suit the shape is passed over. */
static void run_example(sm_lane *lane, const sm_op *op, const char *example, const sm_image *image,
                        int inputs) {
    char list[256];
    sm_call call;
    sm_error unsuited;
    snprintf(list, sizeof list, "%s", example);
    sm_call_init(&call, op);
    for (int i = 0; i < inputs; i++)
        call.inputs[i] = *image;
    const uint64_t mark = sm_lane_mark(lane);
    if (sm_args_set_all(&call.args, list, &unsuited) && sm_call_plan(&call, &unsuited))
        sm_call_run(&call, lane);
    if (call.tally)
        sm_lane_wait(lane);
    sm_lane_release(lane, mark);
    sm_call_clear(&call);
}

static void run_op(sm_lane *lane, const sm_op *op, sm_shape shape) {
    sm_image image;
    if (!sm_lane_image(lane, &image, shape))
        return;
    sm_lane_fill(lane, image.data, 0, sm_image_size(shape));
    for (const char *const *example = op->examples; *example; example++)
        for (int inputs = 1; inputs <= SM_INPUT_COUNT && op->inputs[inputs - 1].help; inputs++)
            run_example(lane, op, *example, &image, inputs);
    sm_lane_free(lane, image.data);
}

bool sm_warm(sm_lane *lane, bool every_kernel) {
    run_op(lane, sm_ops[0], (sm_shape){WIDTH, HEIGHT, 1, SM_U8, false});
    for (const sm_op *const *op = sm_ops; every_kernel && *op; op++)
        for (int dtype = 0; dtype < SM_DTYPE_COUNT; dtype++)
            for (int channels = 1; channels <= SM_MAX_CHANNELS; channels++)
                run_op(lane, *op, (sm_shape){WIDTH, HEIGHT, channels, dtype, false});
    return sm_lane_wait(lane);
}
