/* GET /v1/ops and /v1/ops/{op}: the registry as JSON. */
#include "server/http/output.h"
#include "server/http/routes.h"

static json_t *number_of(const sm_param *param, double number) {
    return param->type == SM_PARAM_INTEGER || param->type == SM_PARAM_SIZE
               ? json_integer((json_int_t)number)
               : json_real(number);
}

static json_t *default_of(const sm_param *param, const sm_value *value) {
    if (!param->fallback)
        return json_null();
    if (param->type == SM_PARAM_INTEGER || param->type == SM_PARAM_NUMBER)
        return number_of(param, value->numbers[0]);
    return param->type == SM_PARAM_BOOLEAN ? json_boolean(value->integer)
                                           : json_string(param->fallback);
}

static json_t *describe_params(const sm_param *params) {
    json_t *list = json_array();
    sm_args defaults;
    sm_args_init(&defaults, params);
    for (const sm_param *p = params; p->name; p++) {
        json_t *entry =
            json_pack("{sssssoss}", "name", p->name, "type", sm_param_type_name(p->type), "default",
                      default_of(p, &defaults.values[p - params]), "help", p->help);
        if (sm_param_is_bounded(p)) {
            json_object_set_new(entry, "min", number_of(p, p->min));
            json_object_set_new(entry, "max", number_of(p, p->max));
        }
        if (p->choices) {
            json_t *choices = json_array();
            for (const char *const *choice = p->choices; *choice; choice++)
                json_array_append_new(choices, json_string(*choice));
            json_object_set_new(entry, "choices", choices);
        }
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *describe(const sm_op *op) {
    json_t *inputs = json_array(), *result = json_array();
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        if (op->inputs[i].help)
            json_array_append_new(inputs,
                                  json_pack("{sssbss}", "name", sm_input_names[i], "required",
                                            op->inputs[i].required, "help", op->inputs[i].help));
    if (op->tiles)
        json_array_append_new(
            inputs, json_pack("{sssbss}", "name", "tiles", "required", false, "help", op->tiles));
    for (const sm_field *f = op->result; f && f->name; f++)
        json_array_append_new(
            result, json_pack("{ssssss}", "name", f->name, "type", f->type, "help", f->help));
    return json_pack("{sssssbsososo}", "name", op->name, "summary", op->summary, "measures",
                     op->measures, "inputs", inputs, "parameters", describe_params(op->params),
                     "result", result);
}

void sm_list_ops(sm_exchange *exchange) {
    json_t *ops = json_array();
    for (const sm_op *const *op = sm_ops; *op; op++)
        json_array_append_new(ops, describe(*op));
    sm_reply_json(
        &exchange->reply, 200,
        json_pack("{soso}", "ops", ops, "output_parameters", describe_params(sm_output_params)));
}

void sm_describe_op(sm_exchange *exchange) {
    const sm_op *op = sm_subject_op(exchange);
    if (op)
        sm_reply_json(&exchange->reply, 200, describe(op));
}
