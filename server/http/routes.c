#include "server/http/routes.h"

#include <string.h>

static const sm_route routes[] = {
    {"POST", "/v1/ops/*", sm_handle_op, false},
    {"POST", "/v1/pipeline", sm_handle_pipeline, false},
    {"GET", "/v1/ops/*", sm_describe_op, false},
    {"GET", "/v1/ops", sm_list_ops, false},
    {"GET", "/v1/libraries", sm_list_libraries, false},
    {"GET", "/v1/libraries/*", sm_get_library, false},
    {"PUT", "/v1/libraries/*", sm_put_library, false},
    {"DELETE", "/v1/libraries/*", sm_delete_library, false},
    {"GET", "/v1/libraries/*/tiles", sm_list_tiles, false},
    {"POST", "/v1/libraries/*/tiles", sm_add_tiles, true},
    {"GET", "/v1/libraries/*/tiles/*", sm_get_tile, false},
    {"DELETE", "/v1/libraries/*/tiles/*", sm_delete_tile, false},
    {"GET", "/v1/devices", sm_list_devices, false},
    {"GET", "/healthz", sm_report_health, false},
    {"GET", "/readyz", sm_report_readiness, false},
    {"GET", "/", sm_welcome, false},
};

/* A slash at the end is ignored. */
static bool matches(const char *pattern, sm_exchange *exchange) {
    const char *path = exchange->path;
    for (int star = 0; *pattern; pattern++) {
        const size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return false;
        if (*pattern == '*')
            snprintf(exchange->subjects[star++], sizeof *exchange->subjects, "%.*s", (int)length,
                     path);
        path += length;
    }
    return !*path || strcmp(path, "/") == 0;
}

const sm_route *sm_find_route(sm_exchange *exchange) {
    const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
    char allowed[64] = "";
    for (int i = 0, length = 0; i < SM_COUNT(routes); i++) {
        if (!matches(routes[i].path, exchange))
            continue;
        if (strcmp(routes[i].method, method) == 0)
            return &routes[i];
        length += snprintf(allowed + length, sizeof allowed - length, "%s%s%s", length ? ", " : "",
                           routes[i].method, strcmp(routes[i].method, "GET") == 0 ? ", HEAD" : "");
    }
    sm_error error;
    if (*allowed) {
        sm_error_set(&error, SM_WRONG_METHOD, "%.100s takes %s, not %.20s", exchange->path, allowed,
                     exchange->method);
        sm_reply_header(&exchange->reply, "Allow", "%s", allowed);
    } else {
        sm_error_set(&error, SM_NOT_FOUND,
                     "there is no route %.100s; GET /v1/ops lists the operations, and POST "
                     "/v1/ops/NAME runs one",
                     exchange->path);
    }
    sm_reply_problem(&exchange->reply, &error);
    return NULL;
}

const sm_op *sm_subject_op(sm_exchange *exchange) {
    sm_error error;
    const sm_op *found = sm_op_find(exchange->subjects[0], &error);
    if (!found)
        sm_reply_problem(&exchange->reply, &error);
    return found;
}
