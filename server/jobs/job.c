#include "server/jobs/job.h"

#include <jansson.h>

#include "kernels/base/clock.h"
#include "kernels/cpu/parallel.h"
#include "server/codecs/bytes.h"

/* Copies of the output that encoding can hold at once: itself, filtered, compressed, framed. */
enum { ENCODING_COPIES = 4 };

const char *const sm_stage_names[SM_STAGE_COUNT] = {"queue", "decode", "run", "encode"};

void sm_job_init(sm_job *job, const sm_op *op) {
    *job = (sm_job){0};
    sm_call_init(&job->call, op);
}

static void free_pixels(sm_job *job) {
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        sm_image_free(&job->inputs[i].pixels);
}

void sm_job_clear(sm_job *job) {
    free_pixels(job);
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        sm_buffer_free(&job->inputs[i].header.profile);
    sm_call_clear(&job->call);
    sm_image_free(&job->output);
    sm_buffer_free(&job->picture);
    json_decref(job->result);
    job->result = NULL;
}

static bool blame(sm_job *job, sm_input_id input) {
    const sm_error *cause = &job->inputs[input].error;
    return sm_fail(&job->error, cause->code, "`%s`: %.480s", sm_input_names[input], cause->detail);
}

/* The first profile among the pictures that describes a picture of the output's kind. */
static sm_bytes travelling_profile(const sm_job *job) {
    enum { COLOUR_SPACE = 16, HEADER_SIZE = 132 };
    const bool grey = sm_colours(job->call.output.shape) < 3;
    for (int i = SM_IMAGE; i <= SM_OTHER; i++) {
        const sm_bytes profile = sm_buffer_bytes(&job->inputs[i].header.profile);
        if (profile.size >= HEADER_SIZE && (grey ? sm_has_at(profile, COLOUR_SPACE, "GRAY")
                                                 : sm_has_at(profile, COLOUR_SPACE, "RGB ")))
            return profile;
    }
    return (sm_bytes){0};
}

bool sm_job_plan(sm_job *job, size_t max_pixels) {
    for (int i = 0; i < SM_INPUT_COUNT; i++) {
        sm_job_input *input = &job->inputs[i];
        if (!input->file.data)
            continue;
        if (!sm_probe(input->file, max_pixels, &input->header, &input->error))
            return blame(job, i);
        job->call.inputs[i].shape =
            sm_upright_shape(input->header.shape, input->header.orientation);
    }
    if (!sm_call_plan(&job->call, &job->error) ||
        !sm_check_size(job->call.output.shape, max_pixels, &job->error))
        return false;
    job->encoding.profile = travelling_profile(job);
    return true;
}

sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend) {
    const size_t output = sm_image_size(job->call.output.shape);
    size_t inputs = 0, decoding = 0;
    for (int i = 0; i < SM_INPUT_COUNT; i++) {
        inputs += sm_image_size(job->call.inputs[i].shape);
        decoding += job->inputs[i].header.scratch;
    }
    const size_t running = inputs + output + job->call.scratch;
    const size_t encoding = job->codec ? ENCODING_COPIES * output : 0;
    const size_t host = SM_MAX(inputs + SM_MAX(decoding, output), encoding);
    return backend->uses_host_memory ? (sm_memory){SM_MAX(host, running), 0}
                                     : (sm_memory){host, running};
}

static void decode_input(void *context, int item, int slot) {
    (void)slot;
    sm_job_input *input = ((sm_job_input **)context)[item];
    sm_decode(input->file, &input->header, &input->pixels, &input->error);
}

bool sm_job_decode(sm_job *job) {
    const double start = sm_now();
    sm_job_input *due[SM_INPUT_COUNT];
    int count = 0;
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        if (job->inputs[i].file.data)
            due[count++] = &job->inputs[i];
    sm_parallel(count, decode_input, due);
    job->milliseconds[SM_DECODE] += sm_now() - start;
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        if (job->inputs[i].error.code != SM_OK)
            return blame(job, i);
    return true;
}

bool sm_job_run(sm_job *job, sm_lane *lane) {
    sm_call *call = &job->call;
    sm_lane_stamp(lane, 0);
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        if (sm_call_has(call, i))
            sm_lane_import(lane, &call->inputs[i], &job->inputs[i].pixels);
    sm_lane_stamp(lane, SM_DECODE);
    if (sm_lane_ok(lane))
        sm_call_run(call, lane);
    sm_lane_stamp(lane, SM_RUN);
    if (job->codec)
        sm_lane_export(lane, &job->output, &call->output);
    sm_lane_stamp(lane, SM_ENCODE);
    if (sm_lane_wait(lane)) {
        for (int stage = SM_DECODE; stage <= SM_ENCODE; stage++)
            job->milliseconds[stage] += sm_lane_between(lane, stage - 1, stage);
        job->result = sm_call_report(call);
        if (!job->result)
            (void)sm_fail_memory(&lane->error);
    }
    job->error = lane->error;
    sm_lane_reset(lane);
    free_pixels(job);
    return job->error.code == SM_OK;
}

bool sm_job_encode(sm_job *job) {
    const double start = sm_now();
    const bool ok = sm_encode(job->codec, &job->output, &job->encoding, &job->picture, &job->error);
    sm_image_free(&job->output);
    job->milliseconds[SM_ENCODE] += sm_now() - start;
    return ok;
}
