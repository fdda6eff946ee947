#include "server/http/router.h"

#include <string.h>

bool sm_check_routes(const sm_route *routes, sm_error *error) {
    for (const sm_route *route = routes; route->path; route++) {
        int stars = 0;
        for (const char *at = route->path; *at; at++)
            stars += *at == '*' && at[1] != '*';
        if (stars > SM_MOST_SUBJECTS)
            return sm_fail(error, SM_INTERNAL, "raise SM_MOST_SUBJECTS for %s", route->path);
    }
    return true;
}

/* A slash at the end is ignored. */
static bool matches(const char *pattern, sm_exchange *exchange) {
    const char *path = exchange->path;
    for (int star = 0; *pattern; pattern++) {
        const bool rest = strcmp(pattern, "**") == 0;
        const size_t length = *pattern == '*' ? strcspn(path, rest ? "" : "/") : *pattern == *path;
        pattern += rest;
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
    const sm_route *routes = exchange->service->routes;
    char allowed[64] = "";
    for (int i = 0, length = 0; routes[i].path; i++) {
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
