#include "server/api/v1/steps.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "server/api/common/form.h"

#define EXAMPLE "[{\"op\":\"gray\"},{\"op\":\"erode\",\"size\":5}]"

/* In a step, an input's name only says whether the step is to have that input. */
static bool read_use(sm_job_step *step, int input, const char *text, sm_error *error) {
    bool wanted;
    if (input == SM_IMAGE || !sm_parse_boolean(text, &wanted))
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`%s` is a file; send it beside `steps`. In a step, false keeps `other` or "
                       "`mask` from that step",
                       sm_input_names[input]);
    step->declines[input] = !wanted;
    return true;
}

static bool read_member(sm_job_step *step, const char *name, const json_t *value, sm_error *error) {
    const sm_op *op = step->call.op;
    const int index = sm_param_find(op->params, name), input = sm_input_find(name);
    if (index < 0 && (input < 0 || !op->inputs[input].help))
        return sm_refuse_param(op->name, name, op->params, NULL, error);
    sm_item item = {.name = (char *)name};
    const bool ok = sm_item_from_json(&item, value, error) &&
                    (index < 0 ? read_use(step, input, item.owned, error)
                               : sm_args_set(&step->call.args, index, item.owned, error));
    if (index < 0)
        free(item.owned);
    else
        step->texts[index] = item.owned;
    return ok;
}

static bool read_step(sm_job *job, json_t *object) {
    const char *name = json_string_value(json_object_get(object, "op"));
    sm_error why = {SM_BAD_PARAMETER, "it must be an object with an `op`, as in " EXAMPLE};
    const sm_op *op = name ? sm_op_find(name, &why) : NULL;
    if (!op)
        return sm_fail(&job->error, SM_BAD_PARAMETER, "step %d: %.480s", job->step_count + 1,
                       why.detail);
    sm_job_step *step = sm_job_add_step(job, op);
    json_t *value;
    if (!step)
        return false;
    json_object_foreach(object, name, value) {
        if (strcmp(name, "op") != 0 && !json_is_null(value) &&
            !read_member(step, name, value, &job->error))
            return sm_job_blame(job, step, &job->error);
    }
    return true;
}

bool sm_read_steps(const char *text, size_t max_steps, sm_job *job) {
    job->is_pipeline = true;
    if (!text)
        return sm_fail(&job->error, SM_BAD_PARAMETER, "a pipeline needs `steps`, such as " EXAMPLE);
    json_error_t why;
    json_t *list =
        json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &why);
    if (!list)
        return sm_fail(&job->error, SM_BAD_PARAMETER,
                       "`steps` is not valid JSON: %s (line %d, column %d); write it as " EXAMPLE,
                       why.text, why.line, why.column);
    const size_t count = json_array_size(list);
    bool ok = (count >= 1 && count <= max_steps) ||
              sm_fail(&job->error, SM_BAD_PARAMETER,
                      "`steps` must be an array of 1 to %zu steps (max_steps), such as " EXAMPLE,
                      max_steps);
    for (size_t i = 0; ok && i < count; i++)
        ok = read_step(job, json_array_get(list, i));
    json_decref(list);
    return ok;
}
