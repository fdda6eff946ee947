#include "server/api/v1/outcome.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "kernels/base/text.h"
#include "server/api/v1/bundle.h"
#include "server/api/v1/report.h"

/* Of a header that is a list; some proxies have only 4 KiB for them all. */
enum { LONGEST_STEPS = 2048, LONGEST_UNUSED = 1024 };

static json_t *scalars_of(const sm_job_node *step) {
    json_t *scalars = json_object();
    for (const sm_field *f = step->call.op->result; f && f->name; f++)
        if (strcmp(f->type, "array") != 0 && strcmp(f->type, "object") != 0)
            json_object_set(scalars, f->name, json_object_get(step->result, f->name));
    return scalars;
}

static json_t *scalars_by_step(const sm_job *job) {
    json_t *steps = json_array();
    for (const sm_job_node *step = job->nodes; step < job->nodes + job->node_count; step++)
        if (!step->is_twin)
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

static void add_shape(sm_reply *reply, const sm_job *job) {
    const sm_job_value *value = &job->values[job->outputs->value];
    const sm_shape s = value->shape;
    const int frames = job->files[value->origin].header.frames;
    char more[32] = "";
    if (frames > 1)
        snprintf(more, sizeof more, ",\"frames\":%d", frames);
    sm_reply_header(reply, "Smalti-Image", "%s%s}", sm_spell_shape(s).text, more);
}

/* Appends a name to a list, percent-encoded so that it is one word of ASCII. `to` has room. */
static char *append_name(const char *list, char *to, const char *name) {
    to = stpcpy(to, to > list ? ", " : "");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        to += sprintf(to, isalnum(*c) || strchr("-._~", *c) ? "%c" : "%%%02X", *c);
    return to;
}

static void add_unused(sm_reply *reply, const sm_job *job) {
    char list[LONGEST_UNUSED + 3 * SM_LONGEST_NAME + 3], *end = list;
    for (int i = 0; i < job->file_count && end <= list + LONGEST_UNUSED; i++)
        if (!sm_job_uses_file(job, i) && !job->files[i].is_described)
            end = append_name(list, end, job->files[i].name);
    if (end > list)
        sm_reply_header(reply, "Smalti-Unused", "%s", list);
}

/* The descriptions say where the codecs ran: "gpu" if it was so for every file, or every output. */
static void add_timing(sm_reply *reply, const sm_job *job) {
    const double *ms = job->milliseconds;
    bool decoded = true, encoded = job->output_count > 0;
    for (int i = 0; i < job->file_count; i++)
        decoded &= !sm_job_uses_file(job, i) || job->files[i].on_device;
    for (int i = 0; i < job->output_count; i++)
        encoded &= job->outputs[i].on_device;
    sm_reply_header(
        reply, "Server-Timing",
        "queue;dur=%.3f, decode;dur=%.3f;desc=%s, run;dur=%.3f, encode;dur=%.3f;desc=%s",
        ms[SM_QUEUE], ms[SM_DECODE], decoded ? "gpu" : "cpu", ms[SM_RUN], ms[SM_ENCODE],
        encoded ? "gpu" : "cpu");
}

static bool write_bundle(sm_reply *reply, const sm_job *job, const char *device,
                         const sm_cancel_token *cancel) {
    sm_buffer report = {0};
    const bool ok = sm_write_report(&report, job, device, cancel) &&
                    (job->reply == SM_ZIP_REPLY ? sm_bundle_as_zip : sm_bundle_as_multipart)(
                        reply, job, sm_buffer_bytes(&report), cancel);
    sm_buffer_free(&report);
    return ok;
}

static bool write_body(sm_reply *reply, sm_job *job, const char *device,
                       const sm_cancel_token *cancel) {
    if (job->reply == SM_JSON_REPLY) {
        reply->content_type = "application/json";
        return sm_write_report(&reply->body, job, device, cancel);
    }
    if (!add_scalars(reply, job))
        return false;
    if (job->reply == SM_PYRAMID_REPLY)
        return sm_bundle_pyramid(reply, job, cancel);
    if (job->reply != SM_PICTURE_REPLY)
        return write_bundle(reply, job, device, cancel);
    add_shape(reply, job);
    reply->content_type = job->outputs->delivery.codec->media_type;
    reply->body = job->outputs->file;
    job->outputs->file = (sm_buffer){0};
    return true;
}

void sm_reply_outcome(sm_reply *reply, sm_job *job, const char *device,
                      const sm_cancel_token *cancel) {
    if (device) {
        sm_reply_header(reply, "Smalti-Device", "%s", device);
        add_timing(reply, job);
    }
    if (job->error.code == SM_OK && !write_body(reply, job, device, cancel) &&
        sm_cancel_check(cancel, &job->error))
        (void)sm_fail_memory(&job->error);
    if (job->error.code != SM_OK) {
        sm_buffer_free(&reply->body);
        sm_reply_problem(reply, &job->error);
        return;
    }
    reply->status = 200;
    add_unused(reply, job);
    sm_reply_header(reply, "Vary", "Accept");
}
