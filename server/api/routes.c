#include "server/api/routes.h"

#include <string.h>

const sm_route sm_routes[] = {
    {"POST", "/v1/ops/*", sm_handle_op, SM_READS, false},
    {"POST", "/v1/pipeline", sm_handle_pipeline, SM_READS, false},
    {"GET", "/v1/ops/*", sm_describe_op, SM_READS, false},
    {"GET", "/v1/ops", sm_list_ops, SM_READS, false},
    {"GET", "/v1/libraries", sm_list_libraries, SM_READS, false},
    {"GET", "/v1/libraries/*", sm_get_library, SM_READS, false},
    {"PUT", "/v1/libraries/*", sm_put_library, SM_WRITES, false},
    {"DELETE", "/v1/libraries/*", sm_delete_library, SM_WRITES, false},
    {"GET", "/v1/libraries/*/tiles", sm_list_tiles, SM_READS, false},
    {"POST", "/v1/libraries/*/tiles", sm_add_tiles, SM_WRITES, true},
    {"GET", "/v1/libraries/*/tiles/*", sm_get_tile, SM_READS, false},
    {"DELETE", "/v1/libraries/*/tiles/*", sm_delete_tile, SM_WRITES, false},
    {"GET", "/v1/jobs/*", sm_get_job, SM_READS, false},
    {"DELETE", "/v1/jobs/*", sm_delete_job, SM_READS, false},
    {"GET", "/v1/jobs/*/result", sm_get_result, SM_READS, false},
    {"GET", "/metrics", sm_report_metrics, SM_READS, false},
    {"GET", "/v1/devices", sm_list_devices, SM_READS, false},
    {"GET", "/healthz", sm_report_health, SM_PUBLIC, false},
    {"GET", "/readyz", sm_report_readiness, SM_PUBLIC, false},
    {"GET", "/openapi.json", sm_describe_api, SM_PUBLIC, false},
    {"GET", "/", sm_serve_page, SM_PUBLIC, false},
    {"GET", "/web/*", sm_serve_asset, SM_PUBLIC, false},
    {0},
};

bool sm_check_routes(sm_error *error) {
    for (const sm_route *route = sm_routes; route->path; route++) {
        int stars = 0;
        for (const char *at = route->path; *at; at++)
            stars += *at == '*';
        if (stars > SM_MOST_SUBJECTS)
            return sm_fail(error, SM_INTERNAL, "raise SM_MOST_SUBJECTS for %s", route->path);
    }
    return true;
}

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
    for (int i = 0, length = 0; sm_routes[i].path; i++) {
        if (!matches(sm_routes[i].path, exchange))
            continue;
        if (strcmp(sm_routes[i].method, method) == 0)
            return &sm_routes[i];
        length +=
            snprintf(allowed + length, sizeof allowed - length, "%s%s%s", length ? ", " : "",
                     sm_routes[i].method, strcmp(sm_routes[i].method, "GET") == 0 ? ", HEAD" : "");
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
