/* JSON Schemas for parameters and results, and the means to put them into the document. */
#include <ctype.h>

#include "server/api/openapi/openapi.h"
#include "server/api/v1/catalogue.h"

#define DECIMAL "-?[0-9]+(\\.[0-9]+)?([eE][-+]?[0-9]+)?"

void sm_draft_set(sm_draft *d, json_t *object, const char *key, json_t *value) {
    d->failed |= json_object_set_new(object, key, value) != 0;
}

void sm_draft_add(sm_draft *d, json_t *array, json_t *value) {
    d->failed |= json_array_append_new(array, value) != 0;
}

sm_title sm_title_of(const char *prefix, const char *word, const char *suffix) {
    char camel[48] = "";
    for (int i = 0, length = 0; word[i] && length < SM_COUNT(camel) - 1; i++)
        if (word[i] != '_')
            camel[length++] = (char)(i == 0 || word[i - 1] == '_' ? toupper(word[i]) : word[i]);
    sm_title title;
    snprintf(title.text, sizeof title.text, "%.60s%s%.16s", prefix, camel, suffix);
    return title;
}

json_t *sm_draft_ref(const char *kind, const char *name) {
    return json_pack("{ss+++}", "$ref", "#/components/", kind, "/", name);
}

json_t *sm_draft_define(sm_draft *d, const char *name, json_t *schema) {
    sm_draft_set(d, d->schemas, name, schema);
    return sm_draft_ref("schemas", name);
}

json_t *sm_object_schema(void) {
    return json_pack("{sss{}s[]}", "type", "object", "properties", "required");
}

void sm_draft_member(sm_draft *d, json_t *object, const char *name, json_t *schema, bool required) {
    sm_draft_set(d, json_object_get(object, "properties"), name, schema);
    if (required)
        sm_draft_add(d, json_object_get(object, "required"), json_string(name));
}

/* Parameters */

static json_t *number_schema(sm_draft *d, const sm_param *param, const char *type) {
    json_t *schema = json_pack("{ss}", "type", type);
    if (sm_param_is_bounded(param)) {
        sm_draft_set(d, schema, "minimum", sm_param_number(param, param->min));
        sm_draft_set(d, schema, "maximum", sm_param_number(param, param->max));
    }
    return schema;
}

static json_t *size_schema(sm_draft *d, const sm_param *param) {
    const int digits = snprintf(NULL, 0, "%.0f", sm_param_is_bounded(param) ? param->max : 1e9);
    return json_pack("{s[o{ssso}]}", "anyOf", number_schema(d, param, "integer"), "type", "string",
                     "pattern", json_sprintf("^[0-9]{1,%d}(x[0-9]{1,%d})?$", digits, digits));
}

/* As text a list has commas, where a client would send an array as several fields. */
static json_t *numbers_schema(sm_draft *d, const sm_param *param, sm_medium medium) {
    const int least = SM_MAX(param->count, 1), most = param->count ? param->count : SM_FEW_NUMBERS;
    json_t *list =
        medium == SM_IN_JSON
            ? json_pack("{sssosisi}", "type", "array", "items", number_schema(d, param, "number"),
                        "minItems", least, "maxItems", most)
            : json_pack("{ssso}", "type", "string", "pattern",
                        json_sprintf("^" DECIMAL "(," DECIMAL "){%d,%d}$", least - 1, most - 1));
    if (param->count && medium == SM_IN_JSON)
        return json_pack("{s[oo]}", "anyOf", list, numbers_schema(d, param, SM_IN_TEXT));
    return param->count ? list
                        : json_pack("{s[oo]}", "anyOf", number_schema(d, param, "number"), list);
}

static json_t *value_schema(sm_draft *d, const sm_param *param, sm_medium medium) {
    switch (param->type) {
    case SM_PARAM_INTEGER:
        return number_schema(d, param, "integer");
    case SM_PARAM_NUMBER:
        return number_schema(d, param, "number");
    case SM_PARAM_BOOLEAN:
        return json_pack("{ss}", "type", "boolean");
    case SM_PARAM_CHOICE:
        return json_pack("{ssso}", "type", "string", "enum", sm_json_strings(param->choices));
    case SM_PARAM_SIZE:
        return size_schema(d, param);
    case SM_PARAM_NUMBERS:
        return numbers_schema(d, param, medium);
    case SM_PARAM_COLOUR:
        return json_pack("{ssss}", "type", "string", "pattern",
                         "^#?[0-9a-fA-F]{6}([0-9a-fA-F]{2})?$");
    case SM_PARAM_TEXT:
        return json_pack("{ss}", "type", "string");
    }
    return NULL;
}

static json_t *description_of(const sm_param *param) {
    return param->fallback ? json_sprintf("%s Default: %s.", param->help, param->fallback)
                           : json_string(param->help);
}

/* Generated clients send every `default` that they are told of. That would clash with the same
 * parameter in the body, and with those that exclude it, so the keyword is `x-default`. */
json_t *sm_param_schema(sm_draft *d, const sm_param *param, sm_medium medium) {
    json_t *schema = value_schema(d, param, medium);
    sm_draft_set(d, schema, "description", description_of(param));
    if (param->fallback)
        sm_draft_set(d, schema, "x-default", sm_param_default(param));
    return schema;
}

json_t *sm_query_parameter(sm_draft *d, const sm_param *param) {
    json_t *schema = sm_param_schema(d, param, SM_IN_TEXT);
    json_object_del(schema, "description");
    return json_pack("{sssssoso}", "name", param->name, "in", "query", "description",
                     description_of(param), "schema", schema);
}

/* Results */

static json_t *field_schema(sm_draft *d, const char *owner, const sm_field *f);

static json_t *plain_schema(sm_draft *d, const char *owner, const sm_field *f) {
    if (f->members) {
        const sm_title title = sm_title_of(owner, f->name, "");
        return sm_draft_define(d, title.text, sm_fields_schema(d, title.text, f->members));
    }
    json_t *schema = json_pack("{ss}", "type", f->type);
    if (f->choices)
        sm_draft_set(d, schema, "enum", sm_json_strings(f->choices));
    if (f->items)
        sm_draft_set(d, schema, "items", field_schema(d, owner, f->items));
    if (f->length) {
        sm_draft_set(d, schema, "minItems", json_integer(f->length));
        sm_draft_set(d, schema, "maxItems", json_integer(f->length));
    }
    return schema;
}

static json_t *field_schema(sm_draft *d, const char *owner, const sm_field *f) {
    json_t *schema = plain_schema(d, owner, f);
    if (f->or_type || f->nullable)
        schema = json_pack("{s[o]}", "anyOf", schema);
    if (f->or_type)
        sm_draft_add(d, json_object_get(schema, "anyOf"), json_pack("{ss}", "type", f->or_type));
    if (f->nullable)
        sm_draft_add(d, json_object_get(schema, "anyOf"), json_pack("{ss}", "type", "null"));
    if (f->help)
        sm_draft_set(d, schema, "description", json_string(f->help));
    return schema;
}

json_t *sm_fields_schema(sm_draft *d, const char *owner, const sm_field *fields) {
    json_t *schema = sm_object_schema();
    for (const sm_field *f = fields; f->name; f++)
        sm_draft_member(d, schema, f->name, field_schema(d, owner, f), !f->optional);
    return schema;
}
