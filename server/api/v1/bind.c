#include "server/api/v1/bind.h"

#include <string.h>

#include "server/api/common/params.h"
#include "server/api/v1/output.h"
#include "server/api/v1/steps.h"

static const sm_param pipeline_params[] = {{SM_STEPS, .type = SM_PARAM_TEXT}, {0}};

static const char *title_of(const sm_job *job) {
    return job->is_pipeline ? "this pipeline" : job->steps->call.op->name;
}

static const sm_param *params_of(const sm_job *job) {
    return job->is_pipeline ? pipeline_params : job->steps->call.op->params;
}

static bool is_parameter(const sm_job *job, const char *name) {
    return sm_param_find(params_of(job), name) >= 0 || sm_param_find(sm_output_params, name) >= 0;
}

/* Some libraries give every part a file name, so that alone doesn't make a file. */
static bool is_file(const sm_job *job, const sm_item *item) {
    if (item->origin == SM_FROM_QUERY || sm_item_is_blank(item))
        return false;
    return sm_item_is_file(item) ||
           (item->origin == SM_FROM_PART &&
            (sm_codec_of(item->value) || (item->filename && !is_parameter(job, item->name))));
}

static bool is_tiles(const sm_job *job, const sm_item *item) {
    return sm_item_is_tiles(item) && sm_job_takes_tiles(job);
}

static bool bind_file(const sm_item *item, bool alone, sm_job *job) {
    if (is_tiles(job, item))
        return true;
    const int input = alone && item->origin == SM_FROM_PART ? SM_IMAGE : sm_input_find(item->name);
    if (input < 0 || !sm_job_takes(job, input)) {
        sm_error_set(&job->error, SM_UNKNOWN_PARAMETER, "%s has no input `%.60s`; it takes",
                     title_of(job), item->name);
        for (int i = 0; i < SM_INPUT_COUNT; i++)
            if (sm_job_takes(job, i))
                sm_error_append(&job->error, "%s %s", i ? "," : "", sm_input_names[i]);
        sm_error_append(&job->error, "%s", sm_job_takes_tiles(job) ? ", tiles" : "");
        return false;
    }
    if (job->inputs[input].file.data)
        return sm_fail(&job->error, SM_BAD_PARAMETER, "`%s` is sent twice; send it once",
                       item->name);
    job->inputs[input].file = item->value;
    return true;
}

static bool refuse_name(sm_job *job, const char *name) {
    if (sm_input_find(name) >= 0 || (sm_job_takes_tiles(job) && sm_names_tiles(name)))
        return sm_fail(&job->error, SM_BAD_PARAMETER,
                       "`%s` is a file, and the server opens no path or URL; send it in the body, "
                       "as curl -F %s=@FILE does",
                       name, name);
    return sm_refuse_param(title_of(job), name, params_of(job), sm_output_params, &job->error);
}

static bool bind_parameter(sm_item *item, sm_job *job, sm_args *output) {
    if (!is_parameter(job, item->name))
        return refuse_name(job, item->name);
    if (!sm_item_make_text(item, &job->error))
        return false;
    const int index = sm_param_find(params_of(job), item->name);
    if (index >= 0)
        return job->is_pipeline ||
               sm_args_set(&job->steps->call.args, index, item->owned, &job->error);
    return sm_args_set(output, sm_param_find(sm_output_params, item->name), item->owned,
                       &job->error);
}

bool sm_bind_steps(sm_form *form, size_t max_steps, sm_job *job) {
    sm_args args;
    sm_args_init(&args, pipeline_params);
    for (sm_item *item = form->items; item < form->items + form->count; item++)
        if (strcmp(item->name, SM_STEPS) == 0 && !sm_item_is_blank(item) &&
            !(sm_item_make_text(item, &job->error) &&
              sm_args_set(&args, 0, item->owned, &job->error)))
            return false;
    return sm_read_steps(args.values[0].text, max_steps, job);
}

bool sm_bind(sm_form *form, sm_job *job, sm_args *output) {
    int files = 0;
    for (int i = 0; i < form->count; i++)
        files += is_file(job, &form->items[i]) && !is_tiles(job, &form->items[i]);
    sm_args_init(output, sm_output_params);
    for (sm_item *item = form->items; item < form->items + form->count; item++)
        if (!sm_item_is_blank(item) && !(is_file(job, item) ? bind_file(item, files == 1, job)
                                                            : bind_parameter(item, job, output)))
            return false;
    return job->inputs[SM_IMAGE].file.data ||
           sm_fail(&job->error, SM_MISSING_INPUT,
                   "no `image` arrived%s; send it as the body (curl --data-binary @FILE), as a "
                   "multipart part (curl -F image=@FILE), or in base64 as a JSON member",
                   form->count == 0 ? ", as the body is empty" : "");
}
