#include "server/http/routes.h"

#include <string.h>

/* A final * stands for one segment. */
static const struct {
    const char *method, *path;
    sm_handler *handler;
} routes[] = {
    {"POST", "/v1/ops/*", sm_handle_op},     //
    {"GET", "/v1/ops/*", sm_describe_op},    //
    {"GET", "/v1/ops", sm_list_ops},         //
    {"GET", "/v1/devices", sm_list_devices}, //
    {"GET", "/healthz", sm_report_health},   //
    {"GET", "/readyz", sm_report_readiness}, //
    {"GET", "/", sm_welcome},
};

/* The part of `path` after the pattern's fixed beginning, or NULL if it doesn't match. */
static const char *match(const char *pattern, const char *path) {
    const size_t fixed = strcspn(pattern, "*");
    if (strncmp(pattern, path, fixed) != 0)
        return NULL;
    const char *rest = path + fixed;
    return (pattern[fixed] ? *rest && !strchr(rest, '/') : !*rest || strcmp(rest, "/") == 0) ? rest
                                                                                             : NULL;
}

sm_handler *sm_route(sm_exchange *exchange) {
    const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
    char allowed[64] = "";
    for (int i = 0, length = 0; i < SM_COUNT(routes); i++) {
        exchange->subject = match(routes[i].path, exchange->path);
        if (!exchange->subject)
            continue;
        if (strcmp(routes[i].method, method) == 0)
            return routes[i].handler;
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
    const sm_op *found = sm_op_find(exchange->subject);
    if (found)
        return found;
    sm_error error;
    sm_error_set(&error, SM_UNKNOWN_OPERATION, "there is no operation `%.60s`; there are",
                 exchange->subject);
    for (int i = 0; sm_ops[i]; i++)
        sm_error_append(&error, "%s %s", i ? "," : "", sm_ops[i]->name);
    sm_reply_problem(&exchange->reply, &error);
    return NULL;
}
