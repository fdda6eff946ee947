#include "server/jobs/job.h"

#include <jansson.h>

#include "kernels/base/clock.h"
#include "kernels/codecs.h"
#include "kernels/cpu/parallel.h"
#include "server/codecs/bytes.h"
#include "server/codecs/colour.h"
#include "server/codecs/device.h"

/* Copies of the output that encoding can hold at once: itself, filtered, compressed, framed. */
enum { ENCODING_COPIES = 4 };

void sm_job_init(sm_job *job, const sm_op *op) {
    *job = (sm_job){0};
    sm_call_init(&job->call, op);
}

static void free_pixels(sm_job *job) {
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        sm_image_free(&job->inputs[i].pixels);
}

static void discard_output(sm_job *job) {
    sm_call_clear(&job->call);
    sm_image_free(&job->output);
    sm_buffer_free(&job->picture);
}

void sm_job_clear(sm_job *job) {
    free_pixels(job);
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        sm_buffer_free(&job->inputs[i].header.profile);
    discard_output(job);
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
        input->converts =
            job->call.op->wants_srgb &&
            sm_differs_from_srgb(input->header.shape, sm_buffer_bytes(&input->header.profile));
        job->call.inputs[i].shape =
            sm_upright_shape(input->header.shape, input->header.orientation);
    }
    if (!sm_call_plan(&job->call, &job->error))
        return false;
    if (!job->call.op->wants_srgb && !job->call.op->makes_data)
        job->encoding.profile = travelling_profile(job);
    return true;
}

static bool is_drawn(const sm_job *job) {
    return job->codec || !job->call.op->draws_on_demand;
}

bool sm_job_check_output(sm_job *job, size_t max_pixels) {
    const sm_shape out = job->call.output.shape;
    return !is_drawn(job) || sm_check_size(out, max_pixels, &job->error) ||
           sm_fail(&job->error, SM_IMAGE_TOO_LARGE,
                   "the output would be %dx%d, which is over %zu pixels (max_pixels) or %d a side; "
                   "ask for a smaller one",
                   out.width, out.height, max_pixels, SM_MAX_SIDE);
}

static bool device_writes(const sm_job *job, const sm_backend *backend) {
    return job->codec &&
           sm_device_writes(backend, job->codec, job->call.output.shape, &job->encoding);
}

/* The host's share allows for the device declining everything. */
sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend) {
    const size_t output = is_drawn(job) ? sm_image_size(job->call.output.shape) : 0;
    size_t inputs = 0, decoding = 0, scratch = job->call.scratch;
    for (int i = 0; i < SM_INPUT_COUNT; i++) {
        const sm_job_input *input = &job->inputs[i];
        inputs += sm_image_size(job->call.inputs[i].shape);
        decoding += input->header.scratch;
        if (sm_device_reads(backend, &input->header)) {
            decoding += input->file.size;
            scratch = SM_MAX(scratch, sm_jpeg_scratch(input->header.shape, input->file.size));
        }
    }
    if (device_writes(job, backend))
        scratch = SM_MAX(scratch, sm_device_encoding_scratch(job->call.output.shape));
    const size_t running = inputs + output + scratch;
    const size_t encoding = job->codec ? ENCODING_COPIES * output : 0;
    const size_t host = SM_MAX(inputs + decoding + output, encoding);
    const size_t more = job->call.host_scratch;
    return backend->uses_host_memory ? (sm_memory){SM_MAX(host, running) + more, 0}
                                     : (sm_memory){host + more, running};
}

void sm_job_route(sm_job *job, const sm_backend *backend) {
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        job->inputs[i].on_device =
            !job->inputs[i].converts && sm_device_reads(backend, &job->inputs[i].header);
    job->encodes_on_device = device_writes(job, backend);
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
    if (job->result)
        return job->output.data ? SM_ENCODE : SM_STAGE_COUNT;
    return any_awaits_host(job) ? SM_DECODE : SM_RUN;
}

static void decode_input(void *context, int item, int slot) {
    (void)slot;
    sm_job_input *input = ((sm_job_input **)context)[item];
    if (sm_decode(input->file, &input->header, &input->pixels, &input->error) && input->converts)
        sm_convert_to_srgb(&input->pixels, sm_buffer_bytes(&input->header.profile));
}

void sm_job_decode(sm_job *job) {
    const double start = sm_now();
    sm_job_input *due[SM_INPUT_COUNT];
    int count = 0;
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        if (awaits_host(&job->inputs[i]))
            due[count++] = &job->inputs[i];
    sm_parallel(count, decode_input, due);
    job->milliseconds[SM_DECODE] += sm_now() - start;
    for (int i = 0; i < SM_INPUT_COUNT && job->error.code == SM_OK; i++)
        if (job->inputs[i].error.code != SM_OK)
            blame(job, i);
}

static void bring_in(sm_job *job, sm_lane *lane) {
    for (int i = 0; i < SM_INPUT_COUNT; i++) {
        sm_job_input *input = &job->inputs[i];
        if (input->on_device)
            input->on_device =
                sm_device_decode(lane, input->file, &input->header, &job->call.inputs[i],
                                 &input->parcel, &lane->mailbox->declined[i]);
        else if (input->pixels.data)
            sm_lane_import(lane, &job->call.inputs[i], &input->pixels);
    }
}

/* Returns whether the device did the encoding. */
static bool send_out(sm_job *job, sm_lane *lane) {
    if (!job->codec || !sm_lane_ok(lane))
        return false;
    const bool encoded =
        job->encodes_on_device &&
        sm_device_encode(lane, job->codec, &job->call.output, &job->encoding, &job->picture);
    if (!encoded)
        sm_lane_export(lane, &job->output, &job->call.output);
    return encoded;
}

/* Tiles may have come and gone since the job was planned, so it is planned again for its view. */
static void run_call(sm_job *job, sm_lane *lane) {
    sm_call *call = &job->call;
    call->result_only = !job->codec;
    if (!job->store) {
        sm_call_run(call, lane);
    } else if ((call->tiles = job->store->view(job->store, job->library, &lane->error))) {
        call->tile_count = call->tiles->count;
        if (sm_call_plan(call, &lane->error))
            sm_call_run(call, lane);
        call->tiles->close(call->tiles);
        call->tiles = NULL;
    }
}

/* The device's verdict on an input comes only with the wait at the end. Nearly all are good, so the
 * operation goes ahead meanwhile, and its work is thrown away if one is not. */
void sm_job_run(sm_job *job, sm_lane *lane, double deadline) {
    bool encoded = false;
    lane->deadline = deadline;
    sm_lane_stamp(lane, 0);
    bring_in(job, lane);
    sm_lane_stamp(lane, SM_DECODE);
    const bool complete = sm_lane_ok(lane) && !any_awaits_host(job);
    if (complete)
        run_call(job, lane);
    sm_lane_stamp(lane, SM_RUN);
    if (complete)
        encoded = send_out(job, lane);
    sm_lane_stamp(lane, SM_ENCODE);
    const bool ok = sm_lane_wait(lane);

    for (int stage = SM_DECODE; ok && stage <= SM_ENCODE; stage++)
        job->milliseconds[stage] += sm_lane_between(lane, stage - 1, stage);
    for (int i = 0; i < SM_INPUT_COUNT; i++) {
        job->inputs[i].on_device = job->inputs[i].on_device && !lane->mailbox->declined[i];
        sm_buffer_free(&job->inputs[i].parcel);
    }
    if (ok && !any_awaits_host(job)) {
        job->encodes_on_device = encoded;
        job->result = sm_call_report(&job->call);
        if (!job->result)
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

void sm_job_encode(sm_job *job) {
    const double start = sm_now();
    sm_encode(job->codec, &job->output, &job->encoding, &job->picture, &job->error);
    sm_image_free(&job->output);
    job->milliseconds[SM_ENCODE] += sm_now() - start;
}
