/* GET /v1/ops and /v1/ops/{op}: the registry as JSON. */
#include "server/api/v1/catalogue.h"

#include "kernels/ops/registry.h"
#include "server/api/v1/handlers.h"
#include "server/api/v1/references.h"
#include "server/api/v1/reply_format.h"

json_t *sm_json_strings(const char *const *strings) {
    json_t *list = json_array();
    for (; *strings; strings++)
        json_array_append_new(list, json_string(*strings));
    return list;
}

json_t *sm_param_number(const sm_param *param, double number) {
    return param->type == SM_PARAM_INTEGER || param->type == SM_PARAM_SIZE
               ? json_integer((json_int_t)number)
               : json_real(number);
}

json_t *sm_param_default(const sm_param *param) {
    const sm_param alone[] = {*param, {0}};
    sm_args args;
    if (!param->fallback)
        return json_null();
    sm_args_init(&args, alone);
    if (param->type == SM_PARAM_INTEGER || param->type == SM_PARAM_NUMBER)
        return sm_param_number(param, args.values->numbers[0]);
    return param->type == SM_PARAM_BOOLEAN ? json_boolean(args.values->integer)
                                           : json_string(param->fallback);
}

static json_t *describe_params(const sm_param *params) {
    json_t *list = json_array();
    for (const sm_param *p = params; p->name; p++) {
        json_t *entry =
            json_pack("{sssssoss}", "name", p->name, "type", sm_param_type_name(p->type), "default",
                      sm_param_default(p), "help", p->help);
        if (sm_param_is_bounded(p)) {
            json_object_set_new(entry, "min", sm_param_number(p, p->min));
            json_object_set_new(entry, "max", sm_param_number(p, p->max));
        }
        if (p->count)
            json_object_set_new(entry, "count", json_integer(p->count));
        if (p->choices)
            json_object_set_new(entry, "choices", sm_json_strings(p->choices));
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *describe_fields(const sm_field *fields);

static json_t *describe_field(const sm_field *f) {
    json_t *entry =
        json_pack("{ss*ssss*sbsbss*}", "name", f->name, "type", f->type, "help", f->help,
                  "nullable", f->nullable, "optional", f->optional, "or_type", f->or_type);
    if (f->choices)
        json_object_set_new(entry, "choices", sm_json_strings(f->choices));
    if (f->members)
        json_object_set_new(entry, "members", describe_fields(f->members));
    if (f->items)
        json_object_set_new(entry, "items", describe_field(f->items));
    if (f->length)
        json_object_set_new(entry, "length", json_integer(f->length));
    return entry;
}

static json_t *describe_fields(const sm_field *fields) {
    json_t *list = json_array();
    for (const sm_field *f = fields; f && f->name; f++)
        json_array_append_new(list, describe_field(f));
    return list;
}

static json_t *describe(const sm_op *op) {
    json_t *inputs = json_array();
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (op->inputs[i].name)
            json_array_append_new(inputs,
                                  json_pack("{sssbss*ss}", "name", op->inputs[i].name, "required",
                                            op->inputs[i].required, "needs", op->inputs[i].needs,
                                            "help", op->inputs[i].help));
    if (op->set_kind && op->set_kind->files)
        json_array_append_new(inputs, json_pack("{sssbss}", "name", op->set_kind->files, "required",
                                                false, "help", op->set_kind->help));
    json_t *params = describe_params(op->params),
           *more = describe_params((sm_param[]){sm_reference_param, {0}});
    if (sm_takes_reference(op))
        json_array_extend(params, more);
    json_decref(more);
    return json_pack("{sssssbsososo}", "name", op->name, "summary", op->summary, "measures",
                     op->measures, "inputs", inputs, "parameters", params, "result",
                     describe_fields(op->result));
}

void sm_list_ops(sm_exchange *exchange) {
    json_t *ops = json_array();
    for (const sm_op *const *op = sm_ops; *op; op++)
        json_array_append_new(ops, describe(*op));
    sm_reply_json(
        &exchange->reply, 200,
        json_pack("{soso}", "ops", ops, "output_parameters", describe_params(sm_reply_params)));
}

const sm_op *sm_subject_op(sm_exchange *exchange) {
    sm_error error;
    const sm_op *found = sm_op_find(exchange->subjects[0], &error);
    if (!found)
        sm_reply_problem(&exchange->reply, &error);
    return found;
}

void sm_describe_op(sm_exchange *exchange) {
    const sm_op *op = sm_subject_op(exchange);
    if (op)
        sm_reply_json(&exchange->reply, 200, describe(op));
}
