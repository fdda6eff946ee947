/* The operation that gives a picture's perceptual hash. */
#include <jansson.h>

#include "kernels/base/text.h"
#include "kernels/ops/keypoints/search/pdq.h"
#include "kernels/primitives/draw.h"

static const sm_param params[] = {{0}};
static const char *const examples[] = {"", NULL};

static const sm_field result[] = {
    {"pdq", "string",
     .help = "64 hexadecimal digits. Copies of one picture differ in up to 31 bits."},
    {"quality", "integer",
     .help = "From 0 to 100. Under 50, the picture is too plain for its hash to identify it."},
    {0},
};

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    call->output.shape = sm_drawing_shape(shape, (sm_shape){0});
    sm_plan_pdq(call, shape);
    call->scratch = SM_MAX(call->scratch, sm_drawing_scratch(shape));
    call->host_scratch += SM_DRAWING_HOST_SCRATCH;
    return sm_check_picture(shape, "image", error);
}

static void run(sm_call *call, sm_lane *lane) {
    sm_pdq *hash = sm_call_make_measurements(call, lane, sizeof *hash);
    if (hash)
        *hash = sm_hash_picture(lane, &call->inputs[SM_IMAGE]);
    if (call->output.data)
        sm_draw(lane, &call->output, sm_call_canvas(call), &(sm_image){0}, (sm_strokes){0});
}

static json_t *report(const sm_call *call) {
    const sm_pdq *hash = call->measurements;
    char digits[2 * SM_PDQ_BYTES + 1];
    sm_spell_hex(digits, (sm_bytes){hash->bits, SM_PDQ_BYTES});
    return json_pack("{sssi}", "pdq", digits, "quality", hash->quality);
}

const sm_op sm_op_hash = {
    .name = "hash",
    .summary = "A perceptual hash, which copies of a picture share.",
    .inputs = {[SM_IMAGE] = {"image", "Any picture.", true}},
    .params = params,
    .result = result,
    .examples = examples,
    .measures = true,
    .draws_on_demand = true,
    .plan = plan,
    .run = {run, run},
    .report = report,
};
