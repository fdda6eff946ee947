#include "server/http/outcome.h"

#include <string.h>

#include "kernels/base/base64.h"
#include "kernels/base/text.h"

/* The picture goes straight into the text; through jansson it would be copied and scanned twice. */
static bool append_url(sm_buffer *to, const sm_job *job) {
    return sm_write_text(to, ",\"url\":\"data:") && sm_write_text(to, job->codec->media_type) &&
           sm_write_text(to, ";base64,") && sm_write_base64(to, sm_buffer_bytes(&job->picture)) &&
           sm_write_text(to, "\"");
}

static bool write_report(sm_buffer *to, const sm_job *job, const char *device) {
    const sm_shape shape = job->call.output.shape;
    char head[256];
    snprintf(head, sizeof head,
             "{\"op\":\"%s\",\"device\":\"%s\",\"image\":{\"width\":%d,\"height\":%d,"
             "\"channels\":%d,\"dtype\":\"%s\"",
             job->call.op->name, device, shape.width, shape.height, shape.channels,
             sm_dtype_name(shape.dtype));
    return sm_buffer_reserve(to, SM_KIB) && sm_write_text(to, head) &&
           (!job->codec || append_url(to, job)) && sm_write_text(to, "},\"result\":") &&
           sm_call_write(&job->call, job->result, to) && sm_write_text(to, "}\n");
}

static bool add_scalars(sm_reply *reply, const sm_job *job) {
    json_t *scalars = json_object();
    for (const sm_field *f = job->call.op->result; f && f->name; f++)
        if (strcmp(f->type, "array") != 0 && strcmp(f->type, "object") != 0)
            json_object_set(scalars, f->name, json_object_get(job->result, f->name));
    sm_buffer text = {0};
    const bool ok = sm_buffer_reserve(&text, SM_KIB) && sm_write_json(&text, scalars);
    if (ok)
        sm_reply_header(reply, "Smalti-Result", "%.*s", (int)text.size, text.data);
    sm_buffer_free(&text);
    json_decref(scalars);
    return ok;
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

void sm_reply_outcome(sm_reply *reply, sm_job *job, const char *device, bool json) {
    if (device) {
        sm_reply_header(reply, "Smalti-Device", "%s", device);
        add_timing(reply, job);
    }
    if (job->error.code == SM_OK &&
        !(json ? write_report(&reply->body, job, device) : add_scalars(reply, job)))
        (void)sm_fail_memory(&job->error);
    if (job->error.code != SM_OK) {
        sm_reply_problem(reply, &job->error);
        return;
    }
    reply->status = 200;
    reply->content_type = json ? "application/json" : job->codec->media_type;
    sm_reply_header(reply, "Vary", "Accept");
    if (!json) {
        reply->body = job->picture;
        job->picture = (sm_buffer){0};
    }
}
