/* The registry in OpenAPI: each operation as a path, and as a step of a pipeline. */
#include "kernels/ops/registry.h"
#include "server/api/openapi/openapi.h"
#include "server/api/v1/references.h"
#include "server/api/v1/reply_format.h"

static json_t *ref(const char *name) {
    return sm_draft_ref("schemas", name);
}

static json_t *define_for(sm_draft *d, const sm_op *op, const char *role, json_t *schema) {
    return sm_draft_define(d, sm_title_of("", op->name, role).text, schema);
}

static json_t *described(sm_draft *d, json_t *schema, const char *help) {
    sm_draft_set(d, schema, "description", json_string(help));
    return schema;
}

/* An object whose `op` is this one's name. */
static json_t *tagged_schema(sm_draft *d, const sm_op *op) {
    json_t *schema = sm_object_schema();
    sm_draft_member(d, schema, "op", json_pack("{sss[s]}", "type", "string", "enum", op->name),
                    true);
    return schema;
}

/* Lists a schema in one of the outline's unions, and under `tag` in its discriminator. */
static void enlist(sm_draft *d, const char *name, const char *tag, json_t *reference) {
    json_t *schema = json_object_get(d->schemas, name);
    if (tag)
        sm_draft_set(d, json_object_get(json_object_get(schema, "discriminator"), "mapping"), tag,
                     json_incref(json_object_get(reference, "$ref")));
    sm_draft_add(d, json_object_get(schema, tag ? "oneOf" : "anyOf"), reference);
}

/* Requests */

static void add_reference(sm_draft *d, json_t *schema) {
    sm_draft_member(d, schema, sm_reference_param.name,
                    sm_param_schema(d, &sm_reference_param, SM_IN_TEXT), false);
}

static void add_params(sm_draft *d, json_t *schema, const sm_op *op, sm_medium medium) {
    for (const sm_param *p = op->params; p->name; p++)
        sm_draft_member(d, schema, p->name, sm_param_schema(d, p, medium), false);
    if (sm_takes_reference(op))
        add_reference(d, schema);
}

static void add_reply_members(sm_draft *d, json_t *schema, sm_medium medium) {
    for (const sm_param *p = sm_reply_params; p->name; p++)
        sm_draft_member(d, schema, p->name, ref(sm_title_of("Output", p->name, "").text), false);
    sm_draft_member(d, schema, "outputs", ref(medium == SM_IN_JSON ? "Outputs" : "OutputsText"),
                    false);
}

/* An element of `outputs` takes the reply's parameters, but only a picture's format. */
static void complete_outputs(sm_draft *d) {
    json_t *output = json_object_get(d->schemas, "Output");
    for (int i = SM_FORMAT + 1; i < SM_EMBED; i++)
        sm_draft_member(d, output, sm_reply_params[i].name,
                        ref(sm_title_of("Output", sm_reply_params[i].name, "").text), false);
    for (const sm_codec *const *codec = sm_codecs; *codec; codec++)
        if (sm_codec_writes(*codec))
            sm_draft_add(d, json_object_get(json_object_get(d->schemas, "PictureFormat"), "enum"),
                         json_string((*codec)->name));
    sm_draft_set(d, json_object_get(d->schemas, "Outputs"), "maxItems",
                 json_integer(SM_MOST_OUTPUTS));
    sm_draft_set(d, json_object_get(d->schemas, "PictureName"), "maxLength",
                 json_integer(SM_LONGEST_NAME));
}

static json_t *body_schema(sm_draft *d, const sm_op *op, sm_medium medium) {
    const char *file = medium == SM_IN_JSON ? "EncodedFile" : "File";
    json_t *schema = sm_object_schema();
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (op->inputs[i].name)
            sm_draft_member(d, schema, op->inputs[i].name,
                            described(d, ref(file), op->inputs[i].help), i == SM_IMAGE);
    if (op->set_kind && op->set_kind->files)
        sm_draft_member(d, schema, op->set_kind->files,
                        described(d, json_pack("{ssso}", "type", "array", "items", ref(file)),
                                  op->set_kind->help),
                        false);
    add_params(d, schema, op, medium);
    add_reply_members(d, schema, medium);
    sm_draft_set(d, schema, "additionalProperties", json_false());
    return schema;
}

static bool needs_two_files(const sm_op *op) {
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (i != SM_IMAGE && op->inputs[i].required)
            return true;
    return false;
}

static json_t *request_body(sm_draft *d, const sm_op *op) {
    json_t *content =
        json_pack("{s{so}s{so}}", "multipart/form-data", "schema",
                  define_for(d, op, "Form", body_schema(d, op, SM_IN_TEXT)), "application/json",
                  "schema", define_for(d, op, "Request", body_schema(d, op, SM_IN_JSON)));
    sm_draft_set(d, content, "application/octet-stream", json_pack("{so}", "schema", ref("File")));
    return json_pack("{sbso}", "required", true, "content", content);
}

static json_t *query_of(sm_draft *d, const sm_op *op) {
    json_t *list = json_array();
    for (const sm_param *p = op->params; p->name; p++)
        sm_draft_add(d, list, sm_query_parameter(d, p));
    if (sm_takes_reference(op))
        sm_draft_add(d, list, sm_query_parameter(d, &sm_reference_param));
    sm_draft_add(d, list, sm_draft_ref("parameters", "outputs"));
    return list;
}

static json_t *step_schema(sm_draft *d, const sm_op *op) {
    json_t *schema = described(d, tagged_schema(d, op), op->summary);
    add_params(d, schema, op, SM_IN_JSON);
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (op->inputs[i].name)
            sm_draft_member(d, schema, op->inputs[i].name,
                            ref(op->inputs[i].required ? "InputName" : "InputUse"), false);
    sm_draft_member(d, schema, "as", ref("StepName"), false);
    if (op->measures)
        sm_draft_member(d, schema, sm_input_name(op, SM_CANVAS), ref("Canvas"), false);
    else if (!needs_two_files(op))
        sm_draft_member(d, schema, "both", ref("Both"), false);
    sm_draft_set(d, schema, "additionalProperties", json_false());
    return schema;
}

/* Replies */

static json_t *result_ref(const sm_op *op) {
    return ref(op->result ? sm_title_of("", op->name, "Result").text : "EmptyResult");
}

static json_t *outcome_schema(sm_draft *d, const sm_op *op) {
    json_t *schema = tagged_schema(d, op);
    sm_draft_member(d, schema, "result", result_ref(op), true);
    return schema;
}

static json_t *reply_schema(sm_draft *d, const sm_op *op) {
    json_t *schema = outcome_schema(d, op);
    sm_draft_member(d, schema, "device", ref("DeviceId"), true);
    sm_draft_member(d, schema, "image", ref("Image"), true);
    sm_draft_member(d, schema, "outputs", ref("OutputPictures"), false);
    return schema;
}

static void add_schemas(sm_draft *d, const sm_op *op) {
    const sm_title title = sm_title_of("", op->name, "");
    if (op->result)
        enlist(d, "Result", NULL,
               define_for(d, op, "Result", sm_fields_schema(d, title.text, op->result)));
    enlist(d, "Step", op->name, define_for(d, op, "Step", step_schema(d, op)));
    enlist(d, "Outcome", op->name, define_for(d, op, "Outcome", outcome_schema(d, op)));
    enlist(d, "Reply", op->name, define_for(d, op, "Reply", reply_schema(d, op)));
    sm_draft_add(d, json_object_get(json_object_get(d->schemas, "OperationName"), "enum"),
                 json_string(op->name));
}

/* An operation is answered as the pipeline is, but for the schema of its JSON. */
static void add_path(sm_draft *d, const sm_op *op, const json_t *pipeline) {
    char path[128];
    json_t *post = json_deep_copy(pipeline);
    json_t *success = json_object_get(json_object_get(post, "responses"), "200");
    sm_draft_set(d, post, "operationId", json_string(op->name));
    sm_draft_set(d, post, "summary", json_string(op->summary));
    json_object_del(post, "description");
    json_object_del(json_object_get(success, "headers"), "Smalti-Steps");
    sm_draft_set(d, post, "parameters", query_of(d, op));
    sm_draft_set(d, post, "requestBody", request_body(d, op));
    sm_draft_set(d, json_object_get(success, "content"), "application/json",
                 json_pack("{so}", "schema", ref(sm_title_of("", op->name, "Reply").text)));
    snprintf(path, sizeof path, "/v1/ops/%s", op->name);
    sm_draft_set(d, d->paths, path, json_pack("{so}", "post", post));
}

void sm_draft_ops(sm_draft *d) {
    const json_t *pipeline = json_object_get(json_object_get(d->paths, "/v1/pipeline"), "post");
    for (const sm_param *p = sm_reply_params; p->name; p++)
        sm_draft_set(d, d->schemas, sm_title_of("Output", p->name, "").text,
                     sm_param_schema(d, p, SM_IN_JSON));
    for (const sm_op *const *op = sm_ops; *op; op++) {
        add_schemas(d, *op);
        add_path(d, *op, pipeline);
    }
    complete_outputs(d);
    add_reference(d, json_object_get(d->schemas, "PipelineForm"));
    add_reference(d, json_object_get(d->schemas, "PipelineRequest"));
    add_reply_members(d, json_object_get(d->schemas, "PipelineForm"), SM_IN_TEXT);
    add_reply_members(d, json_object_get(d->schemas, "PipelineRequest"), SM_IN_JSON);
    sm_draft_set(d, json_object_get(d->schemas, "Steps"), "maxItems",
                 json_integer((json_int_t)d->service->settings->max_steps));
}
