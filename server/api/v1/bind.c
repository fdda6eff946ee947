#include "server/api/v1/bind.h"

#include <string.h>

#include "kernels/ops/mosaic/tiles.h"
#include "kernels/ops/registry.h"
#include "server/api/common/params.h"
#include "server/api/v1/output_list.h"
#include "server/api/v1/references.h"
#include "server/api/v1/reply_format.h"
#include "server/api/v1/steps.h"
#include "server/pipeline/link.h"
#include "server/pipeline/plan.h"

/* The parameters that are JSON. One operation takes only the last. */
enum { STEPS, OUTPUTS };
static const sm_param lists[] = {[STEPS] = {SM_STEPS, .type = SM_PARAM_TEXT},
                                 [OUTPUTS] = {SM_OUTPUTS, .type = SM_PARAM_TEXT},
                                 {0}};

static const char *title_of(const sm_job *job) {
    return job->is_pipeline ? "this pipeline" : job->nodes->call.op->name;
}

static const sm_param *params_of(const sm_job *job) {
    return job->is_pipeline ? lists : job->nodes->call.op->params;
}

static bool is_list(const sm_job *job, const char *name) {
    return sm_param_find(lists, name) >= (job->is_pipeline ? STEPS : OUTPUTS);
}

static bool is_reference(const sm_job *job, const char *name) {
    return strcmp(name, sm_reference_param.name) == 0 &&
           (job->is_pipeline || sm_takes_reference(job->nodes->call.op));
}

static bool is_parameter(const sm_job *job, const char *name) {
    return is_list(job, name) || is_reference(job, name) ||
           sm_param_find(params_of(job), name) >= 0 || sm_param_find(sm_reply_params, name) >= 0;
}

/* Files */

/* Some libraries give every part a file name, so that alone doesn't make a file. */
static bool is_file(const sm_job *job, const sm_item *item) {
    if (item->origin == SM_FROM_QUERY || sm_item_is_blank(item))
        return false;
    return sm_item_is_file(item) ||
           (item->origin == SM_FROM_PART &&
            (sm_codec_of(item->value) || (item->filename && !is_parameter(job, item->name))));
}

static bool is_tiles(const sm_job *job, const sm_item *item) {
    return sm_item_is_tiles(item) && sm_job_takes(job, &sm_tile_kind);
}

/* One operation takes only its own inputs, where a pipeline takes any file. */
static bool check_file(sm_job *job, const char *name) {
    const sm_op *op = job->nodes->call.op;
    for (int i = 0; i < job->file_count; i++)
        if (strcmp(job->files[i].name, name) == 0)
            return sm_fail(&job->error, SM_BAD_PARAMETER, "`%s` is sent twice; send it once", name);
    if (job->is_pipeline)
        return sm_check_name(name, &job->error);
    if ((unsigned)sm_input_find(op, name) < SM_MAX_INPUTS)
        return true;
    sm_error_set(&job->error, SM_UNKNOWN_PARAMETER, "%s has no input `%.60s`; it takes", op->name,
                 name);
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (op->inputs[i].name)
            sm_error_append(&job->error, "%s %s", i ? "," : "", op->inputs[i].name);
    if (op->set_kind && op->set_kind->files)
        sm_error_append(&job->error, ", %s", op->set_kind->files);
    return false;
}

/* A part that is the only file is `image`, whatever it is called. It answers to its own name too.
 */
static bool bind_file(const sm_item *item, bool alone, sm_job *job) {
    const bool renamed = alone && item->origin == SM_FROM_PART;
    const char *name = renamed ? "image" : item->name;
    sm_error unfit;
    sm_job_file *file = check_file(job, name) ? sm_job_add_file(job, name, item->value) : NULL;
    if (file && renamed && strcmp(item->name, name) != 0 && sm_check_name(item->name, &unfit))
        file->alias = item->name;
    return file != NULL;
}

/* Parameters */

static bool is_asked_for(const sm_job *job, const char *name) {
    for (const sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++)
        for (int i = 0; i < SM_CALL_IMAGES; i++)
            if (node->input_names[i] && strcmp(node->input_names[i], name) == 0)
                return true;
    return sm_is_input_name(name) || (sm_job_takes(job, &sm_tile_kind) && sm_names_tiles(name));
}

static bool refuse_name(sm_job *job, const sm_item *item) {
    if (is_asked_for(job, item->name))
        return sm_fail(&job->error, SM_BAD_PARAMETER,
                       "`%.60s` is a file, and the server opens no path or URL; send it in the "
                       "body, as curl -F %.60s=@FILE does%s",
                       item->name, item->name,
                       item->origin == SM_FROM_JSON ? ", or in base64" : "");
    sm_refuse_param(title_of(job), item->name, params_of(job), sm_reply_params, &job->error);
    sm_error_append(&job->error, "%s", job->is_pipeline ? "" : ", " SM_OUTPUTS);
    return false;
}

static bool bind_parameter(sm_item *item, sm_job *job, sm_args *reply) {
    if (!is_parameter(job, item->name))
        return refuse_name(job, item);
    if (is_list(job, item->name) || is_reference(job, item->name))
        return true;
    sm_args *args = sm_param_find(params_of(job), item->name) >= 0 ? &job->nodes->call.args : reply;
    return sm_item_make_text(item, &job->error) &&
           sm_args_set(args, sm_param_find(args->params, item->name), item->owned, &job->error);
}

static bool bind_lists(sm_form *form, sm_job *job, sm_args *args) {
    sm_args_init(args, lists);
    for (sm_item *item = form->items; item < form->items + form->count; item++)
        if (is_list(job, item->name) && !sm_item_is_blank(item) &&
            !(sm_item_make_text(item, &job->error) &&
              sm_args_set(args, sm_param_find(lists, item->name), item->owned, &job->error)))
            return false;
    return true;
}

static bool bind_items(sm_form *form, sm_job *job, sm_args *reply) {
    int files = 0;
    bool has_image = false;
    for (int i = 0; i < form->count; i++)
        files += is_file(job, &form->items[i]) && !is_tiles(job, &form->items[i]);
    sm_args_init(reply, sm_reply_params);
    for (sm_item *item = form->items; item < form->items + form->count; item++)
        if (!sm_item_is_blank(item) && !is_tiles(job, item) &&
            !(is_file(job, item) ? bind_file(item, files == 1, job)
                                 : bind_parameter(item, job, reply)))
            return false;
    for (int i = 0; i < job->file_count; i++)
        has_image |= job->is_pipeline || strcmp(job->files[i].name, "image") == 0;
    return has_image ||
           sm_fail(&job->error, SM_MISSING_INPUT,
                   "no `image` arrived%s; send it as the body (curl --data-binary @FILE), as a "
                   "multipart part (curl -F image=@FILE), or in base64 as a JSON member",
                   form->count == 0 ? ", as the body is empty" : "");
}

/* They follow the files that were sent. A step's reference is a file that is named by it. */
static bool bind_references(sm_form *form, sm_job *job) {
    for (sm_item *item = form->items; item < form->items + form->count; item++)
        if (is_reference(job, item->name) && !sm_item_is_blank(item) && !is_file(job, item) &&
            !(sm_item_make_text(item, &job->error) && sm_add_reference(job, "other", item->owned)))
            return false;
    for (const sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++) {
        const char *path =
            node->has_reference ? node->input_names[sm_input_find(node->call.op, "other")] : NULL;
        if (path && !sm_add_reference(job, path, path))
            return sm_job_blame(job, node, &job->error);
    }
    return true;
}

bool sm_bind(sm_form *form, const sm_op *op, size_t max_steps, sm_job *job, sm_args *reply) {
    sm_args given;
    job->is_pipeline = !op;
    return bind_lists(form, job, &given) &&
           (op ? sm_job_add_node(job, op, false) != NULL
               : sm_read_steps(given.values[STEPS].text, max_steps, job)) &&
           bind_items(form, job, reply) && bind_references(form, job) && sm_link(job) &&
           sm_read_outputs(given.values[OUTPUTS].text, reply, job);
}

bool sm_plan_bound(sm_job *job, const sm_args *reply, const char *accept, size_t max_pixels,
                   const sm_cancel_token *cancel) {
    job->page = reply->values[SM_PAGE].integer - 1;
    return sm_plan_nodes(job, max_pixels, cancel) && sm_choose_formats(job, reply, accept) &&
           sm_check_file_names(job) && sm_plan_outputs(job, max_pixels);
}
