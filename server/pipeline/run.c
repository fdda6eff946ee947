#include "server/pipeline/run.h"

#include "kernels/base/clock.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/codecs/adapt.h"
#include "server/codecs/colour_tables.h"
#include "server/codecs/device.h"
#include "server/pipeline/decoded.h"
#include "server/pipeline/pyramid.h"

/* Whether the host has yet to decode a file, or to prepare it for the device. */
static bool awaits_decoding(const sm_job *job, int index) {
    const sm_job_file *file = &job->files[index];
    const bool is_ready = file->on_device
                              ? !file->header.needs_preparing || file->header.prepared.data
                              : file->on_host;
    return sm_job_uses_file(job, index) && !is_ready && !sm_may_be_cached(file);
}

static bool any_awaits_decoding(const sm_job *job) {
    for (int i = 0; i < job->file_count; i++)
        if (awaits_decoding(job, i))
            return true;
    return false;
}

sm_stage sm_job_next(const sm_job *job) {
    if (job->error.code != SM_OK)
        return SM_STAGE_COUNT;
    if (!sm_job_last(job)->result)
        return any_awaits_decoding(job) ? SM_DECODE : SM_RUN;
    for (int i = 0; i < job->output_count; i++)
        if (job->outputs[i].pixels.data)
            return SM_ENCODE;
    return SM_STAGE_COUNT;
}

/* The host's stages take their files, or their outputs, side by side. */

typedef struct {
    sm_job *job;
    const sm_cancel_token *cancel;
    int indices[SM_MOST_NAMES], count;
} batch;
_Static_assert((int)SM_MOST_OUTPUTS <= SM_MOST_NAMES, "a batch can list every output");

static void decode_file(void *context, int item, int slot) {
    (void)slot;
    const batch *b = context;
    sm_job_file *file = &b->job->files[b->indices[item]];
    if (file->on_device &&
        sm_device_prepare(b->job->backend, file->bytes, &file->header, b->cancel))
        return;
    sm_buffer_free(&file->header.prepared);
    file->on_device = false;
    file->on_host =
        sm_cancel_check(b->cancel, &file->error) &&
        sm_decode_as_stored(file->bytes, &file->header, &file->pixels, b->cancel, &file->error);
}

static void encode_output(void *context, int item, int slot) {
    (void)slot;
    const batch *b = context;
    sm_job_output *output = &b->job->outputs[b->indices[item]];
    sm_delivery *d = &output->delivery;
    d->encoding.cancel = b->cancel;
    if (output->drops_band)
        sm_drop_band(&output->pixels, b->cancel);
    sm_encode(d->codec, &output->pixels, &d->encoding, &output->file, &output->error);
    sm_image_free(&output->pixels);
}

static void run_batch(batch *b, sm_stage stage) {
    const double start = sm_now();
    sm_parallel(b->count, stage == SM_DECODE ? decode_file : encode_output, b);
    sm_cancel_check(b->cancel, &b->job->error);
    b->job->milliseconds[stage] += sm_now() - start;
}

void sm_job_decode(sm_job *job, const sm_cancel_token *cancel) {
    batch b = {job, .cancel = cancel};
    for (int i = 0; i < job->file_count; i++)
        if (awaits_decoding(job, i))
            b.indices[b.count++] = i;
    run_batch(&b, SM_DECODE);
    for (int i = 0; i < job->file_count && job->error.code == SM_OK; i++)
        if (job->files[i].error.code != SM_OK)
            sm_job_blame_file(job, &job->files[i]);
}

void sm_job_encode(sm_job *job, const sm_cancel_token *cancel) {
    batch b = {job, .cancel = cancel};
    for (int i = 0; i < job->output_count; i++)
        if (job->outputs[i].pixels.data)
            b.indices[b.count++] = i;
    run_batch(&b, SM_ENCODE);
    for (int i = 0; i < job->output_count && job->error.code == SM_OK; i++)
        if (job->outputs[i].error.code != SM_OK)
            sm_job_blame_output(job, &job->outputs[i]);
}

/* The lane's stage */

/* A back end that works in the host's memory has used a file's own pixels, and never runs again. */
static void free_value(sm_job *job, sm_lane *lane, int value) {
    sm_lane_free(lane, job->values[value].image.data);
    if (value < job->file_count && lane->backend->uses_host_memory)
        sm_image_free(&job->files[value].pixels);
}

/* Inks become a new picture, and the rest is converted in place. */
static void convert_file(sm_job *job, sm_lane *lane, int index) {
    sm_job_file *file = &job->files[index];
    sm_job_value *value = &job->values[index];
    file->transform = sm_take_colour_transform(
        value->image.shape, sm_buffer_bytes(&file->header.profile), lane->cancel, &lane->error);
    sm_image to = value->image;
    if (!file->transform || (file->header.inks && !sm_lane_image(lane, &to, value->shape)))
        return;
    sm_convert_colours(lane, &(sm_colour_conversion){to, value->image, *file->transform,
                                                     file->header.inks == SM_INVERTED_INKS});
    if (file->header.inks)
        free_value(job, lane, index);
    value->image = to;
}

/* Other outputs may want the picture as it is. False if there is nothing to convert. */
static bool convert_output(sm_job_output *output, sm_lane *lane, sm_image *to,
                           const sm_image *from) {
    if (output->profile.size > 0)
        output->transform =
            sm_take_colour_transform(from->shape, output->profile, lane->cancel, &lane->error);
    if (!output->transform || !sm_lane_image(lane, to, from->shape))
        return false;
    sm_convert_colours(lane, &(sm_colour_conversion){*to, *from, *output->transform, false});
    return true;
}

static void bring_in(sm_job *job, sm_lane *lane) {
    for (int i = 0; i < job->file_count; i++) {
        sm_job_file *file = &job->files[i];
        sm_image *image = &job->values[i].image;
        if (file->stored.entry)
            sm_copy_decoded(lane, file, image);
        else if (file->on_device && sm_lane_go_on(lane))
            file->on_device = sm_device_decode(lane, file->bytes, &file->header, image,
                                               &lane->mailbox->declined[i]);
        else if (file->on_host)
            sm_lane_import(lane, image, &file->pixels);
        if (file->stored.is_uncached && sm_job_uses_file(job, i) && !awaits_decoding(job, i) &&
            sm_lane_wait(lane) && !(file->on_device && lane->mailbox->declined[i]))
            sm_keep_decoded(lane, file, image);
        if (file->converts && !awaits_decoding(job, i) && sm_job_uses_file(job, i) &&
            sm_lane_ok(lane))
            convert_file(job, lane, i);
    }
}

/* Items may have come and gone since the job was planned, so it is planned again for its view. */
static void run_with_set(sm_job *job, sm_job_node *node, sm_lane *lane) {
    sm_call *call = &node->call;
    if (!(call->set = node->set.open(node->set.store, node->set.name, &lane->error)))
        return;
    call->set_size = call->set->count;
    if (sm_call_plan(call, &lane->error))
        sm_call_run(call, lane);
    if (job->reply == SM_PYRAMID_REPLY && node == sm_job_last(job) && sm_lane_ok(lane))
        sm_make_pyramid(job, lane);
    call->set->close(call->set);
    call->set = NULL;
}

static void run_node(sm_job *job, sm_job_node *node, sm_lane *lane) {
    sm_call *call = &node->call;
    if (sm_call_needs_no_pixels(call))
        return;
    for (int i = 0; i < SM_CALL_IMAGES; i++) {
        if (node->inputs[i] != SM_NO_VALUE)
            call->inputs[i] = job->values[node->inputs[i]].image;
        call->cache_keys[i] = sm_key_of_value(lane, job, node->inputs[i]);
    }
    if (call->op->set_kind)
        run_with_set(job, node, lane);
    else
        sm_call_run(call, lane);
    if (!sm_lane_ok(lane))
        sm_job_blame(job, node, &lane->error);
    job->values[sm_value_of(job, node)].image = call->output;
    for (int i = 0; i < SM_CALL_IMAGES; i++)
        if (node->frees[i])
            free_value(job, lane, node->inputs[i]);
    if (call->result_only)
        free_value(job, lane, sm_value_of(job, node));
}

static void run_nodes(sm_job *job, sm_lane *lane) {
    const double share = 0.8 / job->node_count;
    for (int i = 0; i < job->node_count && sm_lane_go_on(lane); i++) {
        sm_progress_focus(lane->cancel, 0.1 + share * i, 0.1 + share * (i + 1));
        run_node(job, &job->nodes[i], lane);
        sm_progress_report(lane->cancel, 1);
    }
}

/* An output that the device doesn't encode goes to the host as pixels. */
static void send_out(sm_job *job, sm_lane *lane) {
    for (int i = 0; i < job->output_count && sm_lane_go_on(lane); i++) {
        sm_job_output *output = &job->outputs[i];
        const sm_delivery *d = &output->delivery;
        const sm_image *image = &job->values[output->value].image;
        sm_image converted = {0};
        if (convert_output(output, lane, &converted, image))
            image = &converted;
        if (!output->on_device ||
            !sm_device_encode(lane, d->codec, image, &d->encoding, &output->file))
            sm_lane_export(lane, &output->pixels, image);
        sm_lane_free(lane, converted.data);
    }
}

/* After a wait: notes which files the device has declined. */
static void take_verdicts(sm_job *job, const sm_lane *lane) {
    for (int i = 0; i < job->file_count; i++)
        if (job->files[i].on_device && !job->files[i].stored.entry && lane->mailbox->declined[i])
            job->files[i].on_device = false;
}

/* Nearly all files are good, so a brief job goes ahead without the device's verdict on them, and
 * its work is thrown away if one is not. */
static bool waits_for_verdicts(const sm_job *job, const sm_backend *backend) {
    enum { BRIEF_WORK = 1 << 27 };
    for (const sm_job_file *file = job->files; file < job->files + job->file_count; file++)
        if (file->on_device &&
            (job->work > BRIEF_WORK || file->header.codec->on_device[backend->id]->decodes_slowly))
            return true;
    return false;
}

static void give_transforms(sm_job *job) {
    for (int i = 0; i < job->file_count; i++) {
        sm_give_colour_transform(job->files[i].transform);
        job->files[i].transform = NULL;
    }
    for (int i = 0; i < job->output_count; i++) {
        sm_give_colour_transform(job->outputs[i].transform);
        job->outputs[i].transform = NULL;
    }
}

static bool conclude(sm_job *job) {
    for (int i = 0; i < job->file_count; i++) {
        sm_image_free(&job->files[i].pixels);
        sm_buffer_free(&job->files[i].header.prepared);
    }
    for (int i = 0; i < job->output_count; i++)
        job->outputs[i].on_device = !job->outputs[i].pixels.data;
    for (sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++)
        if (!node->is_twin && !(node->result = sm_call_report(&node->call)))
            return false;
    return true;
}

void sm_job_run(sm_job *job, sm_lane *lane, sm_cancel_token *cancel) {
    lane->cancel = cancel;
    for (int i = 0; lane->mailbox && i < job->file_count; i++)
        lane->mailbox->declined[i] = false; /* this run may end before a file is decoded */
    sm_lane_stamp(lane, 0);
    sm_find_decoded(lane, job);
    if (!any_awaits_decoding(job))
        bring_in(job, lane);
    sm_lane_stamp(lane, SM_DECODE);
    if (waits_for_verdicts(job, lane->backend) && sm_lane_wait(lane))
        take_verdicts(job, lane);
    const bool complete = !any_awaits_decoding(job);
    if (complete)
        run_nodes(job, lane);
    sm_lane_stamp(lane, SM_RUN);
    if (complete)
        send_out(job, lane);
    sm_lane_stamp(lane, SM_ENCODE);
    const bool ok = sm_lane_wait(lane);

    for (int stage = SM_DECODE; ok && stage <= SM_ENCODE; stage++)
        job->milliseconds[stage] += sm_lane_between(lane, stage - 1, stage);
    take_verdicts(job, lane);
    give_transforms(job);
    sm_give_decoded(lane, job);
    const bool again = any_awaits_decoding(job);
    if (!ok || again)
        sm_job_discard_run(job);
    else if (!conclude(job))
        (void)sm_fail_memory(&lane->error);
    /* An error may come of a file that the device has garbled. A true one comes again. */
    if (!again || lane->error.code == SM_DEVICE_FAULT)
        job->error = lane->error;
    sm_lane_reset(lane);
}
