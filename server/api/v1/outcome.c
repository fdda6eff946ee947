#include "server/api/v1/outcome.h"

#include <string.h>

#include "kernels/base/base64.h"
#include "kernels/base/text.h"
#include "server/pipeline/plan.h"

enum { LONGEST_STEPS = 2048 }; /* in a header; some proxies have only 4 KiB for them all */

/* The picture goes straight into the text; through jansson it would be copied and scanned twice. */
static bool append_url(sm_buffer *to, const sm_job *job, const sm_cancel_token *cancel) {
    return sm_write_text(to, ",\"url\":\"data:") &&
           sm_write_text(to, job->delivery.codec->media_type) && sm_write_text(to, ";base64,") &&
           sm_write_base64(to, sm_buffer_bytes(&job->picture), cancel) && sm_write_text(to, "\"");
}

static bool write_result(sm_buffer *to, const sm_job_step *step, const sm_cancel_token *cancel) {
    return sm_write_text(to, ",\"result\":") &&
           sm_call_write(&step->call, step->result, cancel, to) && sm_write_text(to, "}");
}

static bool write_op(sm_buffer *to, const sm_job_step *step) {
    return sm_write_text(to, "{\"op\":") && sm_write_string(to, step->call.op->name);
}

static bool write_steps(sm_buffer *to, const sm_job *job, const sm_cancel_token *cancel) {
    bool ok = sm_write_text(to, "{\"steps\":[");
    for (int i = 0; ok && i < job->step_count; i++)
        ok = sm_write_text(to, i ? "," : "") && write_op(to, &job->steps[i]) &&
             write_result(to, &job->steps[i], cancel);
    return ok && sm_write_text(to, "]");
}

static bool write_report(sm_buffer *to, const sm_job *job, const char *device,
                         const sm_cancel_token *cancel) {
    const sm_shape shape = sm_job_shape(job);
    char middle[256];
    snprintf(
        middle, sizeof middle,
        ",\"device\":\"%s\",\"image\":{\"width\":%d,\"height\":%d,\"channels\":%d,\"dtype\":\"%s\"",
        device, shape.width, shape.height, shape.channels, sm_dtype_name(shape.dtype));
    return sm_buffer_reserve(to, sm_job_text(job) + job->picture.size / 3 * 4) &&
           (job->is_pipeline ? write_steps(to, job, cancel) : write_op(to, job->steps)) &&
           sm_write_text(to, middle) && (!job->delivery.codec || append_url(to, job, cancel)) &&
           sm_write_text(to, "}") && write_result(to, sm_job_last(job), cancel) &&
           sm_write_text(to, "\n");
}

static json_t *scalars_of(const sm_job_step *step) {
    json_t *scalars = json_object();
    for (const sm_field *f = step->call.op->result; f && f->name; f++)
        if (strcmp(f->type, "array") != 0 && strcmp(f->type, "object") != 0)
            json_object_set(scalars, f->name, json_object_get(step->result, f->name));
    return scalars;
}

static json_t *scalars_by_step(const sm_job *job) {
    json_t *steps = json_array();
    for (const sm_job_step *step = job->steps; step < job->steps + job->step_count; step++)
        json_array_append_new(
            steps, json_pack("{ssso}", "op", step->call.op->name, "result", scalars_of(step)));
    return steps;
}

/* Takes over `value`, and leaves it out if it is longer than `most`. */
static bool add_json_header(sm_reply *reply, const char *name, json_t *value, size_t most) {
    sm_buffer text = {0};
    const bool ok = sm_buffer_reserve(&text, SM_KIB) && sm_write_json(&text, value);
    if (ok && text.size <= most)
        sm_reply_header(reply, name, "%.*s", (int)text.size, text.data);
    sm_buffer_free(&text);
    json_decref(value);
    return ok;
}

static bool add_scalars(sm_reply *reply, const sm_job *job) {
    return add_json_header(reply, "Smalti-Result", scalars_of(sm_job_last(job)), SIZE_MAX) &&
           (!job->is_pipeline ||
            add_json_header(reply, "Smalti-Steps", scalars_by_step(job), LONGEST_STEPS));
}

/* The descriptions say where the codecs ran: "gpu" for decoding if it was so for every input. */
static void add_timing(sm_reply *reply, const sm_job *job) {
    const double *ms = job->milliseconds;
    bool decoded = true;
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        decoded &= !job->inputs[i].file.data || job->inputs[i].on_device;
    sm_reply_header(
        reply, "Server-Timing",
        "queue;dur=%.3f, decode;dur=%.3f;desc=%s, run;dur=%.3f, encode;dur=%.3f;desc=%s",
        ms[SM_QUEUE], ms[SM_DECODE], decoded ? "gpu" : "cpu", ms[SM_RUN], ms[SM_ENCODE],
        job->encodes_on_device ? "gpu" : "cpu");
}

void sm_reply_outcome(sm_reply *reply, sm_job *job, const char *device,
                      const sm_cancel_token *cancel) {
    const bool json = job->delivery.json;
    if (device) {
        sm_reply_header(reply, "Smalti-Device", "%s", device);
        add_timing(reply, job);
    }
    if (job->error.code == SM_OK &&
        !(json ? write_report(&reply->body, job, device, cancel) : add_scalars(reply, job)) &&
        sm_cancel_check(cancel, &job->error))
        (void)sm_fail_memory(&job->error);
    if (job->error.code != SM_OK) {
        sm_reply_problem(reply, &job->error);
        return;
    }
    reply->status = 200;
    reply->content_type = json ? "application/json" : job->delivery.codec->media_type;
    sm_reply_header(reply, "Vary", "Accept");
    if (!json) {
        reply->body = job->picture;
        job->picture = (sm_buffer){0};
    }
}
