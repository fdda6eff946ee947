#include "server/pipeline/job.h"

#include <jansson.h>
#include <stdlib.h>

#include "kernels/base/clock.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/codecs/adapt.h"
#include "server/codecs/colour.h"
#include "server/codecs/device.h"

sm_job_step *sm_job_add_step(sm_job *job, const sm_op *op) {
    sm_job_step *steps = realloc(job->steps, (job->step_count + 1) * sizeof *steps);
    if (!steps) {
        (void)sm_fail_memory(&job->error);
        return NULL;
    }
    job->steps = steps;
    sm_job_step *step = &steps[job->step_count++];
    *step = (sm_job_step){0};
    sm_call_init(&step->call, op);
    return step;
}

static void free_pixels(sm_job *job) {
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        sm_image_free(&job->inputs[i].pixels);
}

static void discard_output(sm_job *job) {
    for (int i = 0; i < job->step_count; i++)
        sm_call_clear(&job->steps[i].call);
    sm_image_free(&job->output);
    sm_buffer_free(&job->picture);
}

void sm_job_clear(sm_job *job) {
    free_pixels(job);
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        sm_buffer_free(&job->inputs[i].header.profile);
    discard_output(job);
    for (int i = 0; i < job->step_count; i++) {
        json_decref(job->steps[i].result);
        for (int j = 0; j < SM_MAX_PARAMS; j++)
            free(job->steps[i].texts[j]);
    }
    free(job->steps);
    *job = (sm_job){0};
}

bool sm_job_takes(const sm_job *job, sm_input_id input) {
    for (int i = 0; i < job->step_count; i++)
        if (job->steps[i].call.op->inputs[input].help)
            return true;
    return false;
}

bool sm_job_takes_tiles(const sm_job *job) {
    for (int i = 0; i < job->step_count; i++)
        if (job->steps[i].call.op->tiles)
            return true;
    return false;
}

sm_shape sm_job_shape(const sm_job *job) {
    const sm_call *last = &sm_job_last(job)->call;
    return last->op->measures && last->result_only ? last->inputs[SM_IMAGE].shape
                                                   : last->output.shape;
}

bool sm_job_blame(const sm_job *job, const sm_job_step *step, sm_error *error) {
    const sm_error cause = *error;
    return job->is_pipeline &&
           sm_fail(error, cause.code, "step %d (%s): %.470s", (int)(step - job->steps) + 1,
                   step->call.op->name, cause.detail);
}

bool sm_job_blame_input(sm_job *job, sm_input_id input) {
    const sm_error *cause = &job->inputs[input].error;
    return sm_fail(&job->error, cause->code, "`%s`: %.480s", sm_input_names[input], cause->detail);
}

static bool awaits_host(const sm_job_input *input) {
    return input->file.data && !input->on_device && !input->pixels.data;
}

static bool any_awaits_host(const sm_job *job) {
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        if (awaits_host(&job->inputs[i]))
            return true;
    return false;
}

sm_stage sm_job_next(const sm_job *job) {
    if (job->error.code != SM_OK)
        return SM_STAGE_COUNT;
    if (sm_job_last(job)->result)
        return job->output.data ? SM_ENCODE : SM_STAGE_COUNT;
    return any_awaits_host(job) ? SM_DECODE : SM_RUN;
}

typedef struct {
    sm_job_input *inputs[SM_INPUT_COUNT];
    const sm_cancel_token *cancel;
} decoding;

static void decode_input(void *context, int item, int slot) {
    (void)slot;
    const decoding *d = context;
    sm_job_input *input = d->inputs[item];
    if (sm_decode(input->file, &input->header, &input->pixels, d->cancel, &input->error) &&
        input->converts)
        sm_convert_to_srgb(&input->pixels, sm_buffer_bytes(&input->header.profile), d->cancel);
}

void sm_job_decode(sm_job *job, const sm_cancel_token *cancel) {
    const double start = sm_now();
    decoding due = {.cancel = cancel};
    int count = 0;
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        if (awaits_host(&job->inputs[i]))
            due.inputs[count++] = &job->inputs[i];
    sm_parallel(count, decode_input, &due);
    sm_cancel_check(cancel, &job->error);
    job->milliseconds[SM_DECODE] += sm_now() - start;
    for (int i = 0; i < SM_INPUT_COUNT && job->error.code == SM_OK; i++)
        if (job->inputs[i].error.code != SM_OK)
            sm_job_blame_input(job, i);
}

static void bring_in(sm_job *job, sm_lane *lane, sm_image *images) {
    for (int i = 0; i < SM_INPUT_COUNT; i++) {
        sm_job_input *input = &job->inputs[i];
        if (input->on_device)
            input->on_device = sm_device_decode(lane, input->file, &input->header, &images[i],
                                                &input->packed_scan, &lane->mailbox->declined[i]);
        else if (input->pixels.data)
            sm_lane_import(lane, &images[i], &input->pixels);
    }
}

/* Returns whether the device did the encoding. */
static bool send_out(sm_job *job, sm_lane *lane) {
    const sm_delivery *d = &job->delivery;
    const sm_image *picture = &sm_job_last(job)->call.output;
    if (!d->codec || !sm_lane_ok(lane))
        return false;
    const bool encoded = job->encodes_on_device &&
                         sm_device_encode(lane, d->codec, picture, &d->encoding, &job->picture);
    if (!encoded)
        sm_lane_export(lane, &job->output, picture);
    return encoded;
}

/* Tiles may have come and gone since the job was planned, so it is planned again for its view. */
static void run_step(sm_job_step *step, sm_lane *lane) {
    sm_call *call = &step->call;
    if (!step->store) {
        sm_call_run(call, lane);
    } else if ((call->tiles = step->store->view(step->store, step->library, &lane->error))) {
        call->tile_count = call->tiles->count;
        if (sm_call_plan(call, &lane->error))
            sm_call_run(call, lane);
        call->tiles->close(call->tiles);
        call->tiles = NULL;
    }
}

static void run_steps(sm_job *job, sm_lane *lane, sm_image *images) {
    for (sm_job_step *step = job->steps; step <= sm_job_last(job) && sm_lane_go_on(lane); step++) {
        for (int i = 0; i < SM_INPUT_COUNT; i++)
            if (sm_call_has(&step->call, i))
                step->call.inputs[i] = images[i];
        const double share = 0.8 / job->step_count,
                     before = 0.1 + share * (double)(step - job->steps);
        sm_progress_focus(lane->cancel, before, before + share);
        run_step(step, lane);
        sm_progress_report(lane->cancel, 1);
        if (!sm_lane_ok(lane)) {
            sm_job_blame(job, step, &lane->error);
        } else if (!step->call.op->measures) {
            sm_lane_free(lane, images[SM_IMAGE].data);
            images[SM_IMAGE] = step->call.output;
        }
    }
}

static bool report(sm_job *job) {
    for (int i = 0; i < job->step_count; i++)
        if (!(job->steps[i].result = sm_call_report(&job->steps[i].call)))
            return false;
    return true;
}

/* The device's verdict on an input comes only with the wait at the end. Nearly all are good, so the
 * steps go ahead meanwhile, and their work is thrown away if one is not. */
void sm_job_run(sm_job *job, sm_lane *lane, sm_cancel_token *cancel) {
    sm_image images[SM_INPUT_COUNT] = {0};
    bool encoded = false;
    lane->cancel = cancel;
    sm_lane_stamp(lane, 0);
    bring_in(job, lane, images);
    sm_lane_stamp(lane, SM_DECODE);
    const bool complete = sm_lane_ok(lane) && !any_awaits_host(job);
    if (complete)
        run_steps(job, lane, images);
    sm_lane_stamp(lane, SM_RUN);
    if (complete)
        encoded = send_out(job, lane);
    sm_lane_stamp(lane, SM_ENCODE);
    const bool ok = sm_lane_wait(lane);

    for (int stage = SM_DECODE; ok && stage <= SM_ENCODE; stage++)
        job->milliseconds[stage] += sm_lane_between(lane, stage - 1, stage);
    for (int i = 0; i < SM_INPUT_COUNT; i++) {
        job->inputs[i].on_device = job->inputs[i].on_device && !lane->mailbox->declined[i];
        sm_buffer_free(&job->inputs[i].packed_scan);
    }
    if (ok && !any_awaits_host(job)) {
        job->encodes_on_device = encoded;
        if (!report(job))
            (void)sm_fail_memory(&lane->error);
        free_pixels(job);
    } else {
        discard_output(job);
    }
    /* A refusal may come of an input that the device has garbled. */
    if (!any_awaits_host(job) || lane->error.code != SM_MISMATCHED_INPUTS)
        job->error = lane->error;
    sm_lane_reset(lane);
}

void sm_job_encode(sm_job *job, const sm_cancel_token *cancel) {
    const double start = sm_now();
    job->delivery.encoding.cancel = cancel;
    if (job->drops_band)
        sm_drop_band(&job->output, cancel);
    sm_convert_to_srgb(&job->output, job->output_profile, cancel);
    sm_encode(job->delivery.codec, &job->output, &job->delivery.encoding, &job->picture,
              &job->error);
    sm_image_free(&job->output);
    job->milliseconds[SM_ENCODE] += sm_now() - start;
}
