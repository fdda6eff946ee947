#include "server/api/v1/steps.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/ops/registry.h"
#include "server/api/common/form.h"
#include "server/api/v1/references.h"
#include "server/pipeline/link.h"

#define EXAMPLE "[{\"op\":\"gray\"},{\"op\":\"erode\",\"size\":5}]"

/* What any step takes, beside its operation's parameters and inputs. */
enum { AS, BOTH };
static const sm_param step_params[] = {
    [AS] = {"as", .type = SM_PARAM_TEXT}, [BOTH] = {"both", .type = SM_PARAM_BOOLEAN}, {0}};

static bool refuse_member(const sm_op *op, const char *name, sm_error *error) {
    sm_refuse_param(op->name, name, op->params, step_params, error);
    for (int i = 0; i < SM_CALL_IMAGES; i++)
        if (sm_input_name(op, i))
            sm_error_append(error, ", %s", sm_input_name(op, i));
    return false;
}

/* The node keeps the member's text. */
static bool read_member(sm_job_node *node, sm_args *own, const char *name, const json_t *value,
                        sm_error *error) {
    const sm_op *op = node->call.op;
    const bool refers = strcmp(name, sm_reference_param.name) == 0;
    const int param = sm_param_find(op->params, name),
              input = sm_input_find(op, refers ? "other" : name),
              common = sm_param_find(step_params, name);
    if (param < 0 && input < 0 && common < 0)
        return refuse_member(op, name, error);
    if (input >= 0 && node->input_names[input])
        return sm_fail(error, SM_BAD_PARAMETER, "give `other` or `reference`, not both");
    node->has_reference |= refers;
    sm_item item = {.name = (char *)name};
    const bool ok = sm_item_from_json(&item, value, error);
    char *text = item.owned;
    if (param >= 0)
        return (node->texts[param] = text) && ok &&
               sm_args_set(&node->call.args, param, text, error);
    if (input >= 0)
        return (node->input_names[input] = text) && ok;
    if (common == AS)
        return (node->name = text) && ok && sm_check_name(text, error);
    const bool set = ok && sm_args_set(own, common, text, error);
    free(text);
    return set;
}

static bool check_both(const sm_job_node *node, sm_error *error) {
    const sm_op *op = node->call.op;
    const int other = sm_input_find(op, "other");
    if (op->measures)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`both` is for a step that makes a picture; to measure `other` too, add a "
                       "step with \"image\":\"other\"");
    if (other >= 0 && (op->inputs[other].required || node->input_names[other]))
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`both` is for a step of one input, and this one takes `other` itself");
    return !node->name || strcmp(node->name, "other") != 0 ||
           sm_fail(error, SM_BAD_PARAMETER,
                   "the name `other` is given twice, by `as` and by `both`");
}

static bool read_step(sm_job *job, size_t index, json_t *object) {
    const char *name = json_string_value(json_object_get(object, "op"));
    sm_error why = {SM_BAD_PARAMETER, "it must be an object with an `op`, as in " EXAMPLE};
    const sm_op *op = name ? sm_op_find(name, &why) : NULL;
    if (!op)
        return sm_fail(&job->error, SM_BAD_PARAMETER, "step %zu: %.480s", index + 1, why.detail);
    sm_job_node *node = sm_job_add_node(job, op, false);
    if (!node)
        return false;
    sm_args own;
    json_t *value;
    sm_args_init(&own, step_params);
    json_object_foreach(object, name, value) {
        if (strcmp(name, "op") != 0 && !json_is_null(value) &&
            !read_member(node, &own, name, value, &job->error))
            return sm_job_blame(job, node, &job->error);
    }
    if (!own.values[BOTH].integer)
        return true;
    return check_both(node, &job->error) ? sm_job_add_node(job, op, true) != NULL
                                         : sm_job_blame(job, node, &job->error);
}

bool sm_read_steps(const char *text, size_t max_steps, sm_job *job) {
    if (!text)
        return sm_fail(&job->error, SM_BAD_PARAMETER, "a pipeline needs `steps`, such as " EXAMPLE);
    json_t *list =
        sm_parse_list(SM_STEPS, text, max_steps, "steps (max_steps)", EXAMPLE, &job->error);
    bool ok = list != NULL;
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = read_step(job, i, json_array_get(list, i));
    json_decref(list);
    return ok;
}
