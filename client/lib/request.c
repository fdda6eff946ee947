/* Building requests. A mistake is remembered, and reported when the request is sent. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/internal.h"

/* Returns whether the request is there and `condition` holds. */
static bool require(smalti_request *request, bool condition, const char *mistake) {
    if (request && !condition && !request->mistake)
        request->mistake = mistake;
    return request && condition;
}

static bool is_made_of(const char *text, char lowest, char highest) {
    for (const char *c = text; c && *c; c++)
        if (*c < lowest || *c > highest)
            return false;
    return text && *text;
}

/* Escaping is not enough: servers and proxies decode a path before they route it, so a tile named
 * ".." would be its library. */
static bool is_name(const char *name, bool takes_slashes) {
    return name && *name && (takes_slashes || !strchr(name, '/')) && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

/* Slashes stay. libcurl is told to resolve no "..". */
static bool append_name(smalti__text *path, const char *name) {
    bool ok = true;
    for (const char *c = name; ok && *c; c++)
        ok = *c == '/' ? smalti__append(path, c, 1) : smalti__append_escaped(path, (char[]){*c, 0});
    return ok;
}

static void fill_path(smalti_request *request, const char *pattern, const char *const names[3]) {
    smalti__text path = {0};
    while (*pattern && !request->mistake && !request->starved) {
        size_t length = strcspn(pattern, "{");
        if (length > 0) {
            request->starved = !smalti__append(&path, pattern, length);
        } else if (require(request, strchr(pattern, '}'), "the route has a { without a }") &&
                   require(request, is_name(*names, pattern[1] == '+'),
                           "a name or an id cannot be empty, \".\" or \"..\", or hold a slash")) {
            request->starved = !append_name(&path, *names++);
            length = strcspn(pattern, "}") + 1;
        }
        pattern += length;
    }
    require(request, !*names, "the route has no braces for a name that was given");
    request->path = path.data;
}

smalti_request *smalti_request_route(const char *method, const char *path, const char *first,
                                     const char *second) {
    smalti_request *request = calloc(1, sizeof *request);
    if (require(request, is_made_of(method, 'A', 'Z'), "a method is a word such as GET") &&
        require(request, is_made_of(path, '!', '~') && *path == '/' && !strpbrk(path, "?#"),
                "a route begins with a slash, and has no spaces and no query")) {
        request->starved = !smalti__replace(&request->method, method);
        fill_path(request, path, (const char *const[]){first, second, NULL});
    }
    return request;
}

smalti_request *smalti_request_op(const char *name) {
    return smalti_request_route("POST", "/v1/ops/{op}", name, NULL);
}

smalti_request *smalti_request_pipeline(const char *steps) {
    smalti_request *request = smalti_request_route("POST", "/v1/pipeline", NULL, NULL);
    smalti_request_param(request, "steps", steps);
    return request;
}

smalti_request *smalti_request_tiles(const char *library) {
    return smalti_request_route("POST", "/v1/libraries/{name}/tiles", library, NULL);
}

void smalti_request_free(smalti_request *request) {
    if (!request)
        return;
    for (smalti__param *param = request->params, *next; param; param = next) {
        next = param->next;
        free(param->name);
        free(param->value);
        free(param);
    }
    for (smalti__input *input = request->inputs, *next; input; input = next) {
        next = input->next;
        free(input->field);
        free(input->name);
        free(input->path);
        free(input);
    }
    free(request->method);
    free(request->path);
    free(request);
}

void smalti_request_param(smalti_request *request, const char *name, const char *value) {
    if (!require(request, name && *name, "a parameter needs a name") || request->starved)
        return;
    smalti__param **slot = &request->params;
    while (*slot && strcmp((*slot)->name, name) != 0)
        slot = &(*slot)->next;
    if (!*slot)
        *slot = calloc(1, sizeof **slot);
    request->starved = !*slot || !smalti__replace(&(*slot)->name, name) ||
                       !smalti__replace(&(*slot)->value, value);
}

void smalti_request_outputs(smalti_request *request, const char *outputs) {
    smalti_request_param(request, "outputs", outputs);
}

/* Returns the new input, or NULL. The server would take a nameless part for a parameter. */
static smalti__input *add_input(smalti_request *request, const char *field, const char *name) {
    if (!require(request, field && *field, "an input needs a name, such as \"image\""))
        return NULL;
    smalti__input *input = calloc(1, sizeof *input);
    if (input) {
        *(request->last_input ? &request->last_input->next : &request->inputs) = input;
        request->last_input = input;
    }
    if (input && smalti__replace(&input->field, field) &&
        smalti__replace(&input->name, name && *name ? name : field))
        return input;
    request->starved = true;
    return NULL;
}

void smalti_request_file(smalti_request *request, const char *input, const char *path,
                         const char *name) {
    if (!require(request, path, "an input's path is NULL"))
        return;
    const char *slash = strrchr(path, '/');
    smalti__input *added = add_input(request, input, name ? name : slash ? slash + 1 : path);
    if (added && !smalti__replace(&added->path, path))
        request->starved = true;
}

void smalti_request_bytes(smalti_request *request, const char *input, const void *data, size_t size,
                          const char *name) {
    if (!require(request, data || size == 0, "an input's data is NULL"))
        return;
    smalti__input *added = add_input(request, input, name);
    if (added) {
        added->data = data;
        added->size = size;
    }
}
