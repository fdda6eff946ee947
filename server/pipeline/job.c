#include "server/pipeline/job.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Gives an array one more item, of zeros. Its room doubles at each power of two. */
static void *grow(sm_job *job, void *items, int *count, size_t size) {
    const size_t had = *count;
    uint8_t *more = had & (had - 1) ? items : realloc(items, SM_MAX(2 * had, 1) * size);
    if (!more) {
        (void)sm_fail_memory(&job->error);
        return NULL;
    }
    memset(more + (*count)++ * size, 0, size);
    return more;
}

sm_job_file *sm_job_add_file(sm_job *job, const char *name, sm_bytes bytes) {
    if (job->file_count == SM_MOST_NAMES) {
        sm_error_set(&job->error, SM_BAD_PARAMETER,
                     "the request has over %d files; split the work among several requests",
                     SM_MOST_NAMES);
        return NULL;
    }
    sm_job_file *files = grow(job, job->files, &job->file_count, sizeof *files);
    if (!files)
        return NULL;
    sm_job_file *file = (job->files = files) + job->file_count - 1;
    file->name = name;
    file->bytes = bytes;
    return file;
}

sm_job_node *sm_job_add_node(sm_job *job, const sm_op *op, bool is_twin) {
    const int steps = job->node_count ? sm_job_last(job)->step : 0;
    sm_job_node *nodes = grow(job, job->nodes, &job->node_count, sizeof *nodes);
    if (!nodes)
        return NULL;
    sm_job_node *node = (job->nodes = nodes) + job->node_count - 1;
    sm_call_init(&node->call, op);
    node->step = steps + !is_twin;
    node->is_twin = is_twin;
    if (is_twin)
        node->call.args = node[-1].call.args;
    return node;
}

sm_job_output *sm_job_add_output(sm_job *job, const char *name, int value) {
    sm_job_output *outputs = grow(job, job->outputs, &job->output_count, sizeof *outputs);
    if (!outputs)
        return NULL;
    sm_job_output *output = (job->outputs = outputs) + job->output_count - 1;
    output->value = value;
    output->name = name ? strdup(name) : NULL;
    return output->name || !name || sm_fail_memory(&job->error) ? output : NULL;
}

void sm_job_discard_run(sm_job *job) {
    sm_zip_close(job->pyramid.zip);
    job->pyramid.zip = NULL;
    for (int i = 0; i < job->node_count; i++)
        sm_call_clear(&job->nodes[i].call);
    for (int i = 0; i < job->output_count; i++) {
        sm_image_free(&job->outputs[i].pixels);
        sm_buffer_free(&job->outputs[i].file);
    }
}

static void clear_node(sm_job_node *node) {
    json_decref(node->result);
    for (int i = 0; i < SM_MAX_PARAMS; i++)
        free(node->texts[i]);
    for (int i = 0; i < SM_CALL_IMAGES; i++)
        free(node->input_names[i]);
    free(node->name);
}

void sm_job_clear(sm_job *job) {
    sm_job_discard_run(job);
    for (int i = 0; i < job->file_count; i++) {
        sm_image_free(&job->files[i].pixels);
        sm_header_clear(&job->files[i].header);
    }
    for (int i = 0; i < job->node_count; i++)
        clear_node(&job->nodes[i]);
    for (int i = 0; i < job->output_count; i++)
        free(job->outputs[i].name);
    free(job->files);
    free(job->nodes);
    free(job->outputs);
    free(job->values);
    free(job->names);
    *job = (sm_job){0};
}

bool sm_job_takes(const sm_job *job, const sm_set_kind *kind) {
    for (int i = 0; i < job->node_count; i++)
        if (job->nodes[i].call.op->set_kind == kind)
            return true;
    return false;
}

sm_shape sm_job_shape(const sm_job *job) {
    const sm_call *last = &sm_job_last(job)->call;
    return last->op->measures && last->result_only ? last->inputs[SM_IMAGE].shape
                                                   : last->output.shape;
}

bool sm_job_blame(const sm_job *job, const sm_job_node *node, sm_error *error) {
    const sm_error cause = *error;
    return job->is_pipeline &&
           sm_fail(error, cause.code, "step %d (%s%s): %.460s", node->step, node->call.op->name,
                   node->is_twin ? ", on `other`" : "", cause.detail);
}

bool sm_job_blame_file(sm_job *job, const sm_job_file *file) {
    return sm_fail(&job->error, file->error.code, "`%s`: %.480s", file->name, file->error.detail);
}

bool sm_job_blame_output(sm_job *job, const sm_job_output *output) {
    job->error = output->error;
    return output->name && sm_fail(&job->error, output->error.code, "output `%s`: %.480s",
                                   output->name, output->error.detail);
}
