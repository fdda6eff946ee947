/* The OpenAPI document. openapi.json holds what is fixed, and the rest is added to it:
 *
 *     openapi_types.c    JSON Schemas for parameters and results
 *     openapi_ops.c      a path for each operation of the registry, and the pipeline's schemas
 *     openapi_routes.c   what follows from the tables of routes, problems and codecs
 *
 * These functions take over the JSON that they are given. As with jansson, NULL stands for a value
 * that memory ran out for; the draft notes that, so that a document with holes is never sent. */
#pragma once

#include "server/api/common/context.h"

sm_handler sm_describe_api;

typedef struct {
    json_t *root, *paths, *components, *schemas;
    sm_service *service;
    bool failed;
} sm_draft;

/* Sets a member, and appends an element. */
void sm_draft_set(sm_draft *d, json_t *object, const char *key, json_t *value);
void sm_draft_add(sm_draft *d, json_t *array, json_t *value);

/* The name of a component: `prefix`, then `word` in CamelCase, then `suffix`. */
typedef struct {
    char text[128];
} sm_title;
sm_title sm_title_of(const char *prefix, const char *word, const char *suffix);

/* A reference to a component of a kind, such as "schemas". */
json_t *sm_draft_ref(const char *kind, const char *name);

/* Files a schema among the components, and returns a reference to it. */
json_t *sm_draft_define(sm_draft *d, const char *name, json_t *schema);

/* The schema of an object with no members yet, and a member for it. */
json_t *sm_object_schema(void);
void sm_draft_member(sm_draft *d, json_t *object, const char *name, json_t *schema, bool required);

/* Where a value is sent: as text, in a query or a multipart part; or in JSON. */
typedef enum { SM_IN_TEXT, SM_IN_JSON } sm_medium;

json_t *sm_param_schema(sm_draft *d, const sm_param *param, sm_medium medium);
json_t *sm_query_parameter(sm_draft *d, const sm_param *param);

/* The schema of an object with these members. Objects within it are filed under `owner`'s name. */
json_t *sm_fields_schema(sm_draft *d, const char *owner, const sm_field *fields);

/* In this order, since the second completes the paths of the first. */
void sm_draft_ops(sm_draft *d);
void sm_draft_routes(sm_draft *d);
