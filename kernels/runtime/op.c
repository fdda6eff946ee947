#include "kernels/runtime/op.h"

#include <jansson.h>
#include <string.h>

#include "kernels/base/text.h"

const sm_field sm_box_members[] = {
    {"x", "integer", .help = "The left edge."},
    {"y", "integer", .help = "The top edge."},
    {"width", "integer", .help = "In pixels."},
    {"height", "integer", .help = "In pixels."},
    {0},
};

const char *sm_input_name(const sm_op *op, int input) {
    return input != SM_CANVAS ? op->inputs[input].name : op->measures ? "draw" : NULL;
}

int sm_input_find(const sm_op *op, const char *name) {
    for (int i = 0; i < SM_CALL_IMAGES; i++)
        if (sm_input_name(op, i) && strcmp(sm_input_name(op, i), name) == 0)
            return i;
    return -1;
}

void sm_call_init(sm_call *call, const sm_op *op) {
    *call = (sm_call){.op = op};
    sm_args_init(&call->args, op->params);
}

static bool check_canvas(const sm_call *call, sm_error *error) {
    const sm_shape image = call->inputs[SM_IMAGE].shape, canvas = call->inputs[SM_CANVAS].shape;
    if (canvas.width != image.width || canvas.height != image.height)
        return sm_fail(error, SM_MISMATCHED_INPUTS,
                       "`draw` is %dx%d and `image` is %dx%d; draw on a picture of that size",
                       canvas.width, canvas.height, image.width, image.height);
    return sm_check_picture(canvas, sm_input_name(call->op, SM_CANVAS), error);
}

bool sm_call_plan(sm_call *call, sm_error *error) {
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (call->op->inputs[i].required && !sm_call_has(call, i))
            return sm_fail(error, SM_MISSING_INPUT,
                           "%s needs the input `%s`; send it as a multipart part or a JSON member "
                           "of that name",
                           call->op->name, call->op->inputs[i].name);
    if (sm_call_has(call, SM_CANVAS) && !check_canvas(call, error))
        return false;
    call->scratch = call->host_scratch = 0;
    call->work = 0;
    return call->op->plan(call, error) &&
           (call->work > 0 ||
            sm_fail(error, SM_INTERNAL, "the plan of %s estimates no work", call->op->name));
}

double sm_call_passes(const sm_call *call, double passes) {
    size_t size = sm_image_size(call->output.shape);
    for (int i = 0; i < SM_CALL_IMAGES; i++)
        size += sm_image_size(call->inputs[i].shape);
    return passes * (double)size;
}

bool sm_call_run(sm_call *call, sm_lane *lane) {
    if (sm_call_draws(call) && !call->output.data &&
        !sm_lane_image(lane, &call->output, call->output.shape))
        return false;
    const uint64_t mark = sm_lane_mark(lane);
    call->op->run[lane->backend->id](call, lane);
    sm_lane_release(lane, mark);
    return sm_lane_ok(lane);
}

json_t *sm_call_report(const sm_call *call) {
    return call->op->report ? call->op->report(call) : json_object();
}

bool sm_call_write(const sm_call *call, const json_t *report, const sm_cancel_token *cancel,
                   sm_buffer *to) {
    if (!sm_write_json(to, report))
        return false;
    to->size--; /* the closing brace */
    return (!call->op->list || call->op->list(call, cancel, to)) && sm_write_text(to, "}");
}

bool sm_check_picture(sm_shape shape, const char *name, sm_error *error) {
    if ((shape.dtype == SM_U8 || shape.dtype == SM_U16) && sm_colours(shape) % 2 == 1)
        return true;
    return sm_fail(error, SM_MISMATCHED_INPUTS,
                   "`%s` holds %d channel%s of %s; send grey or RGB, in u8 or u16", name,
                   shape.channels, shape.channels > 1 ? "s" : "", sm_dtype_name(shape.dtype));
}

bool sm_check_greyable(sm_shape shape, const char *name, sm_error *error) {
    return sm_colours(shape) % 2 == 1 ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "`%s` has %d channels of data; send one, or three for RGB", name,
                   shape.channels);
}

bool sm_check_sizes(sm_shape image, sm_shape other, bool padded, sm_error *error) {
    return padded || (image.width == other.width && image.height == other.height) ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "`image` is %dx%d and `other` is %dx%d; send equal sizes, or sizes=pad",
                   image.width, image.height, other.width, other.height);
}

void sm_call_clear(sm_call *call) {
    sm_host_free(call->measurements);
    call->measurements = NULL;
    call->output.data = NULL;
}

void *sm_call_make_measurements(sm_call *call, sm_lane *lane, size_t size) {
    sm_host_free(call->measurements);
    call->measurements = sm_lane_ok(lane) ? sm_host_alloc(size) : NULL;
    if (!call->measurements && sm_lane_ok(lane))
        (void)sm_fail_memory(&lane->error);
    return call->measurements;
}

void sm_call_fetch_measurements(sm_call *call, sm_lane *lane, const void *measurements,
                                size_t size) {
    if (sm_call_make_measurements(call, lane, size))
        sm_lane_copy(lane, call->measurements, measurements, size);
}
