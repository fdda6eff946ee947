/* Completes each path of the document from the daemon's own tables. The outline asks for that with
 * members that are then taken out:
 *
 *     x-problems   the statuses that it may fail with, beside those that any route may
 *     x-output     it takes the parameters that shape a reply, but for those listed
 *     x-pictures   its 200 may be a picture */
#include <string.h>

#include "server/api/openapi/openapi.h"
#include "server/api/v1/reply_format.h"
#include "server/http/router.h"

/* clients.c writes this reply straight to the socket, so it has no sm_code and no request's id. */
enum { TOO_SLOW = 408 };
static const char too_slow_code[] = "upload_too_slow", too_slow_response[] = "Problem408";

static json_t *component(const sm_draft *d, const char *kind, const char *name) {
    return json_object_get(json_object_get(d->components, kind), name);
}

static void add_choice(sm_draft *d, const char *schema, const char *choice) {
    sm_draft_add(d, json_object_get(component(d, "schemas", schema), "enum"), json_string(choice));
}

static void fill_enums(sm_draft *d) {
    for (int code = SM_OK + 1; code < SM_CODE_COUNT; code++)
        add_choice(d, "ProblemCode", sm_problem_name(code));
    add_choice(d, "ProblemCode", too_slow_code);
    for (int state = 0; state < SM_JOB_STATES; state++)
        add_choice(d, "JobState", sm_job_states[state]);
    for (int dtype = 0; dtype < SM_DTYPE_COUNT; dtype++)
        add_choice(d, "SampleType", sm_dtype_name(dtype));
    for (int type = 0; type <= SM_PARAM_TEXT; type++)
        add_choice(d, "ParameterType", sm_param_type_name(type));
}

/* Problems */

static json_t *problem_content(sm_draft *d, int status, const char *name) {
    json_t *schema = json_deep_copy(component(d, "schemas", "Problem")), *codes = json_array();
    json_t *members = json_object_get(schema, "properties");
    for (int code = SM_OK + 1; code < SM_CODE_COUNT; code++)
        if (sm_problem_status(code) == status)
            sm_draft_add(d, codes, json_string(sm_problem_name(code)));
    if (status == TOO_SLOW)
        sm_draft_add(d, codes, json_string(too_slow_code));
    sm_draft_set(d, members, "status", json_pack("{sssi}", "type", "integer", "const", status));
    sm_draft_set(d, members, "code", json_pack("{ssso}", "type", "string", "enum", codes));
    return json_pack("{s{so}}", "application/problem+json", "schema",
                     sm_draft_define(d, name, schema));
}

static void add_problem(sm_draft *d, json_t *responses, int status) {
    char key[16];
    snprintf(key, sizeof key, "%d", status);
    const sm_title title = sm_title_of("Problem", key, "");
    json_t *response = component(d, "responses", title.text);
    if (!json_object_get(response, "content"))
        sm_draft_set(d, response, "content", problem_content(d, status, title.text));
    sm_draft_set(d, responses, key, sm_draft_ref("responses", title.text));
}

static void add_problems(sm_draft *d, json_t *operation, const sm_route *route) {
    json_t *responses = json_object_get(operation, "responses");
    const json_t *own = json_object_get(operation, "x-problems");
    for (size_t i = 0; i < json_array_size(own); i++)
        add_problem(d, responses, (int)json_integer_value(json_array_get(own, i)));
    if (route->access != SM_PUBLIC && d->service->keys) {
        add_problem(d, responses, sm_problem_status(SM_UNAUTHORISED));
        add_problem(d, responses, sm_problem_status(SM_TOO_MANY_QUEUED));
    }
    if (route->access != SM_PUBLIC)
        add_problem(d, responses, sm_problem_status(SM_FORBIDDEN));
    if (json_object_get(operation, "requestBody"))
        add_problem(d, responses, TOO_SLOW);
    add_problem(d, responses, sm_problem_status(SM_BODY_TOO_LARGE));
    add_problem(d, responses, sm_problem_status(SM_OUT_OF_MEMORY));
}

/* Parameters and replies */

static bool lists(const json_t *names, const char *name) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
            return true;
    return false;
}

static void add_parameter(sm_draft *d, json_t *operation, const char *name) {
    if (!json_object_get(operation, "parameters"))
        sm_draft_set(d, operation, "parameters", json_array());
    sm_draft_add(d, json_object_get(operation, "parameters"), sm_draft_ref("parameters", name));
}

static void add_output(sm_draft *d, json_t *operation) {
    const json_t *except = json_object_get(operation, "x-output");
    for (const sm_param *p = sm_reply_params; except && p->name; p++)
        if (!lists(except, p->name))
            add_parameter(d, operation, p->name);
}

static void define_output(sm_draft *d) {
    for (const sm_param *p = sm_reply_params; p->name; p++) {
        json_t *parameter = sm_query_parameter(d, p);
        sm_draft_set(d, parameter, "schema",
                     sm_draft_ref("schemas", sm_title_of("Output", p->name, "").text));
        sm_draft_set(d, json_object_get(d->components, "parameters"), p->name, parameter);
    }
}

static void add_pictures(sm_draft *d, json_t *response) {
    for (const sm_codec *const *codec = sm_codecs; *codec; codec++)
        if (sm_codec_writes(*codec))
            sm_draft_set(d, json_object_get(response, "content"), (*codec)->media_type,
                         json_pack("{so}", "schema", sm_draft_ref("schemas", "File")));
}

static void add_request_ids(sm_draft *d, json_t *responses) {
    const char *status;
    json_t *response;
    json_object_foreach(responses, status, response) {
        if (json_object_get(response, "$ref") || strcmp(status, too_slow_response) == 0)
            continue;
        if (!json_object_get(response, "headers"))
            sm_draft_set(d, response, "headers", json_object());
        sm_draft_set(d, json_object_get(response, "headers"), "X-Request-Id",
                     sm_draft_ref("headers", "X-Request-Id"));
    }
}

static void complete(sm_draft *d, json_t *operation, const sm_route *route) {
    json_t *responses = json_object_get(operation, "responses");
    add_output(d, operation);
    if (json_object_get(operation, "x-pictures"))
        add_pictures(d, json_object_get(responses, "200"));
    if (strcmp(route->method, "POST") == 0) {
        add_parameter(d, operation, "Prefer");
        sm_draft_set(d, responses, "202", sm_draft_ref("responses", "Accepted"));
    }
    add_parameter(d, operation, "X-Request-Id");
    add_problems(d, operation, route);
    add_request_ids(d, responses);
    if (d->service->keys && route->access == SM_PUBLIC)
        sm_draft_set(d, operation, "security", json_array());
    json_object_del(operation, "x-problems");
    json_object_del(operation, "x-output");
    json_object_del(operation, "x-pictures");
}

/* A template's `{name}` is a segment like any other, so the router finds its route. */
static void complete_path(sm_draft *d, const char *path, json_t *item) {
    static const char *const methods[][2] = {
        {"GET", "get"}, {"PUT", "put"}, {"POST", "post"}, {"DELETE", "delete"}};
    for (int i = 0; i < SM_COUNT(methods); i++) {
        json_t *operation = json_object_get(item, methods[i][1]);
        sm_exchange probe = {.service = d->service, .method = methods[i][0], .path = path};
        const sm_route *route = operation ? sm_find_route(&probe) : NULL;
        if (route)
            complete(d, operation, route);
        sm_reply_clear(&probe.reply);
    }
}

void sm_draft_routes(sm_draft *d) {
    const char *path;
    json_t *item;
    fill_enums(d);
    define_output(d);
    json_object_foreach(d->paths, path, item) {
        complete_path(d, path, item);
    }
    add_request_ids(d, json_object_get(d->components, "responses"));
    if (d->service->keys) {
        sm_draft_set(d, d->root, "security", json_pack("[{s[]}]", "key"));
    } else {
        json_object_del(d->components, "securitySchemes");
        json_object_del(json_object_get(d->components, "responses"), "Problem401");
        json_object_del(json_object_get(d->components, "responses"), "Problem429");
        json_object_del(json_object_get(d->components, "headers"), "WWW-Authenticate");
    }
}
