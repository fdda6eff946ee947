#include "server/api/v1/report.h"

#include <stdio.h>

#include "kernels/base/base64.h"
#include "kernels/base/text.h"
#include "server/api/v1/output_list.h"
#include "server/pipeline/plan.h"

typedef struct {
    sm_buffer *to;
    const sm_job *job;
    const sm_cancel_token *cancel;
} report;

/* Opens an object. */
static bool write_op(const report *r, const sm_job_node *node) {
    return sm_write_text(r->to, "{\"op\":") && sm_write_string(r->to, node->call.op->name);
}

/* Ends an object. */
static bool write_result(const report *r, const sm_job_node *node) {
    return sm_write_text(r->to, ",\"result\":") &&
           sm_call_write(&node->call, node->result, r->cancel, r->to) && sm_write_text(r->to, "}");
}

/* Opens an object. */
static bool write_steps(const report *r) {
    bool ok = sm_write_text(r->to, "{\"steps\":[");
    for (int i = 0; ok && i < r->job->node_count; i++) {
        const sm_job_node *node = &r->job->nodes[i];
        ok = node->is_twin ||
             (sm_write_text(r->to, i ? "," : "") && write_op(r, node) && write_result(r, node));
    }
    return ok && sm_write_text(r->to, "]");
}

sm_shape_text sm_spell_shape(sm_shape shape) {
    sm_shape_text json;
    snprintf(json.text, sizeof json.text,
             "{\"width\":%d,\"height\":%d,\"channels\":%d,\"dtype\":\"%s\"", shape.width,
             shape.height, shape.channels, sm_dtype_name(shape.dtype));
    return json;
}

static bool write_shape(const report *r, sm_shape shape) {
    return sm_write_text(r->to, sm_spell_shape(shape).text);
}

/* The picture goes straight into the text; through jansson it would be copied and scanned twice. */
static bool write_url(const report *r, const sm_job_output *output) {
    return sm_write_text(r->to, ",\"url\":\"data:") &&
           sm_write_text(r->to, output->delivery.codec->media_type) &&
           sm_write_text(r->to, ";base64,") &&
           sm_write_base64(r->to, sm_buffer_bytes(&output->file), r->cancel) &&
           sm_write_text(r->to, "\"");
}

static bool write_output(const report *r, const sm_job_output *output) {
    return sm_write_string(r->to, output->name) && sm_write_text(r->to, ":") &&
           write_shape(r, r->job->values[output->value].shape) &&
           sm_write_text(r->to, ",\"format\":") &&
           sm_write_string(r->to, output->delivery.codec->name) &&
           sm_write_text(r->to, ",\"file\":") &&
           sm_write_string(r->to, sm_file_name_of(output).text) &&
           (r->job->reply != SM_JSON_REPLY || write_url(r, output)) && sm_write_text(r->to, "}");
}

/* A picture without a name is the last step's. */
static bool write_pictures(const report *r) {
    const sm_job *job = r->job;
    const bool named = job->output_count > 0 && job->outputs->name;
    bool ok = sm_write_text(r->to, ",\"image\":") && write_shape(r, sm_job_shape(job)) &&
              (named || job->output_count == 0 || write_url(r, job->outputs));
    for (int i = 0; ok && named && i < job->output_count; i++)
        ok = sm_write_text(r->to, i ? "," : "},\"outputs\":{") && write_output(r, &job->outputs[i]);
    return ok && sm_write_text(r->to, "}");
}

bool sm_write_report(sm_buffer *to, const sm_job *job, const char *device,
                     const sm_cancel_token *cancel) {
    const report r = {to, job, cancel};
    size_t size = sm_job_text(job);
    for (int i = 0; job->reply == SM_JSON_REPLY && i < job->output_count; i++)
        size += job->outputs[i].file.size / 3 * 4;
    return sm_buffer_reserve(to, size) &&
           (job->is_pipeline ? write_steps(&r) : write_op(&r, job->nodes)) &&
           sm_write_text(to, ",\"device\":") && sm_write_string(to, device) && write_pictures(&r) &&
           write_result(&r, sm_job_last(job)) && sm_write_text(to, "\n");
}
