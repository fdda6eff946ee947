/* A request, through reading, binding and planning. The input is a line with the operation's name,
 * or any other for a pipeline; a line with the Content-Type; and the body. */
#include "server/api/v1/bind.h"
#include "server/api/v1/output.h"
#include "server/pipeline/plan.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_STEPS = 8, TILES = 12 };

static void check_items(const sm_form *form, sm_bytes body) {
    for (const sm_item *item = form->items; form->items && item < form->items + form->count; item++)
        REQUIRE(item->owned || (item->value.data >= body.data &&
                                item->value.data + item->value.size <= body.data + body.size));
}

static bool plan(sm_job *job, const sm_args *output) {
    const sm_call *last = &sm_job_last(job)->call;
    for (int i = 0; i < job->step_count; i++)
        job->steps[i].call.tile_count = job->steps[i].call.op->tiles ? TILES : 0;
    return sm_plan_steps(job, FUZZ_MAX_PIXELS) &&
           sm_output_choose(output, "", last->output.shape, last->op->measures, &job->delivery,
                            &job->error) &&
           sm_plan_delivery(job, FUZZ_MAX_PIXELS);
}

static void check_plan(const sm_job *job) {
    const sm_shape shape = sm_job_shape(job);
    REQUIRE(job->error.code == SM_OK && job->step_count >= 1 && job->step_count <= MAX_STEPS);
    REQUIRE(shape.width > 0 && shape.height > 0);
    REQUIRE(!job->delivery.codec || (int64_t)shape.width * shape.height <= FUZZ_MAX_PIXELS);
    REQUIRE(sm_job_memory(job, &sm_cpu_backend).host > 0);
}

static bool serve(sm_job *job, sm_form *form, const sm_op *op, const char *type, sm_bytes body) {
    sm_args output;
    if (!sm_form_read(form, type, body, &job->error))
        return false;
    check_items(form, body);
    return (op ? sm_job_add_step(job, op) != NULL : sm_bind_steps(form, MAX_STEPS, job)) &&
           sm_bind(form, job, &output) && plan(job, &output);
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
