/* A request, through reading, binding and planning. The input is a line with the operation's name,
 * or any other for a pipeline; a line with the Content-Type; and the body. */
#include "kernels/ops/registry.h"
#include "server/api/v1/bind.h"
#include "server/pipeline/plan.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_STEPS = 8, SET_SIZE = 12 };

static void check_items(const sm_form *form, sm_bytes body) {
    for (const sm_item *item = form->items; form->items && item < form->items + form->count; item++)
        REQUIRE(item->owned || (item->value.data >= body.data &&
                                item->value.data + item->value.size <= body.data + body.size));
}

static void check_plan(const sm_job *job) {
    const sm_shape shape = sm_job_shape(job);
    REQUIRE(job->error.code == SM_OK && job->node_count >= 1 && job->node_count <= 2 * MAX_STEPS);
    REQUIRE(shape.width > 0 && shape.height > 0);
    for (int n = 0; n < job->node_count; n++)
        for (int i = 0; i < SM_CALL_IMAGES; i++)
            REQUIRE(job->nodes[n].inputs[i] < sm_value_of(job, &job->nodes[n]));
    for (int i = 0; i < job->output_count; i++) {
        const sm_shape own = job->values[job->outputs[i].value].shape;
        REQUIRE(own.width > 0 && (int64_t)own.width * own.height <= FUZZ_MAX_PIXELS);
    }
    const size_t memory = sm_job_memory(job, &sm_cpu_backend).host;
    REQUIRE(memory > 0 && memory < SIZE_MAX / 2);
}

static bool serve(sm_job *job, sm_form *form, const sm_op *op, const char *type, sm_bytes body) {
    sm_args reply;
    form->takes_any_file = !op;
    if (!sm_form_read(form, type, body, &job->error))
        return false;
    check_items(form, body);
    if (!sm_bind(form, op, MAX_STEPS, job, &reply))
        return false;
    for (int i = 0; i < job->node_count; i++)
        job->nodes[i].call.set_size = job->nodes[i].call.op->set_kind ? SET_SIZE : 0;
    return sm_plan_bound(job, &reply, "", FUZZ_MAX_PIXELS, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sm_bytes body = {data, size};
    char *name = fuzz_take_line(&body), *type = fuzz_take_line(&body);
    sm_error unknown;
    sm_form form = {0};
    sm_job job = {0};
    if (serve(&job, &form, sm_op_find(name, &unknown), type, body))
        check_plan(&job);
    else
        fuzz_check_refusal(&job.error);
    sm_job_clear(&job);
    sm_form_clear(&form);
    free(name);
    free(type);
    return 0;
}
