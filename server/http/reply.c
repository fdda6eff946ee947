#include "server/http/reply.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"

/* The names are part of the API. */
static const struct {
    int status;
    const char *name, *title;
} problems[SM_CODE_COUNT] = {
    [SM_OK] = {500, "internal", "Internal Server Error"},
    [SM_BAD_REQUEST] = {400, "bad_request", "Bad Request"},
    [SM_UNKNOWN_PARAMETER] = {400, "unknown_parameter", "Bad Request"},
    [SM_BAD_PARAMETER] = {400, "bad_parameter", "Bad Request"},
    [SM_MISSING_INPUT] = {400, "missing_input", "Bad Request"},
    [SM_UNAUTHORISED] = {401, "unauthorized", "Unauthorized"},
    [SM_FORBIDDEN] = {403, "forbidden", "Forbidden"},
    [SM_NOT_FOUND] = {404, "not_found", "Not Found"},
    [SM_UNKNOWN_OPERATION] = {404, "unknown_operation", "Not Found"},
    [SM_WRONG_METHOD] = {405, "method_not_allowed", "Method Not Allowed"},
    [SM_CONFLICT] = {409, "conflict", "Conflict"},
    [SM_PRECONDITION_FAILED] = {412, "precondition_failed", "Precondition Failed"},
    [SM_NOT_FINISHED] = {409, "not_finished", "Conflict"},
    [SM_CANCELLED] = {409, "cancelled", "Conflict"},
    [SM_CLIENT_LEFT] = {499, "client_left", "Client Closed Request"},
    [SM_BODY_TOO_LARGE] = {413, "body_too_large", "Content Too Large"},
    [SM_IMAGE_TOO_LARGE] = {413, "image_too_large", "Content Too Large"},
    [SM_UNSUPPORTED_FORMAT] = {415, "unsupported_format", "Unsupported Media Type"},
    [SM_DAMAGED_IMAGE] = {422, "damaged_image", "Unprocessable Content"},
    [SM_DAMAGED_ARCHIVE] = {422, "damaged_archive", "Unprocessable Content"},
    [SM_TOO_FEW_TILES] = {422, "too_few_tiles", "Unprocessable Content"},
    [SM_MISMATCHED_INPUTS] = {422, "mismatched_inputs", "Unprocessable Content"},
    [SM_UNENCODABLE] = {422, "unencodable", "Unprocessable Content"},
    [SM_TOO_MANY_QUEUED] = {429, "too_many_queued", "Too Many Requests"},
    [SM_QUEUE_FULL] = {503, "queue_full", "Service Unavailable"},
    [SM_NOT_READY] = {503, "not_ready", "Service Unavailable"},
    [SM_OUT_OF_MEMORY] = {503, "out_of_memory", "Service Unavailable"},
    [SM_DEVICE_FAULT] = {503, "device_fault", "Service Unavailable"},
    [SM_STORAGE_FAILED] = {503, "storage_failed", "Service Unavailable"},
    [SM_STORAGE_FULL] = {507, "storage_full", "Insufficient Storage"},
    [SM_STORAGE_DAMAGED] = {500, "storage_damaged", "Internal Server Error"},
    [SM_DEADLINE] = {504, "deadline_exceeded", "Gateway Timeout"},
    [SM_CRASHED] = {500, "job_interrupted", "Internal Server Error"},
    [SM_INTERNAL] = {500, "internal", "Internal Server Error"},
};

const char *sm_problem_name(sm_code code) {
    return code == SM_OK ? NULL : problems[code].name;
}

int sm_problem_status(sm_code code) {
    return problems[code].status;
}

bool sm_check_problems(sm_error *error) {
    for (int code = 0; code < SM_CODE_COUNT; code++)
        if (!problems[code].name)
            return sm_fail(error, SM_INTERNAL, "the table of problems lacks the code %d", code);
    return true;
}

static void add_header(sm_reply *reply, const char *name, const char *value) {
    sm_reply_field *headers = realloc(reply->headers, (reply->header_count + 1) * sizeof *headers);
    if (!headers)
        return;
    reply->headers = headers;
    char *copy = malloc(strlen(name) + strlen(value) + 2);
    if (!copy)
        return;
    headers[reply->header_count].name = copy;
    headers[reply->header_count++].value = copy = stpcpy(copy, name) + 1;
    stpcpy(copy, value);
}

void sm_reply_header(sm_reply *reply, const char *name, const char *format, ...) {
    char *value;
    va_list arguments;
    va_start(arguments, format);
    const bool written = vasprintf(&value, format, arguments) >= 0;
    va_end(arguments);
    if (!written)
        return;
    add_header(reply, name, value);
    free(value);
}

static bool set_json(sm_reply *reply, int status, const char *content_type, json_t *value) {
    reply->status = status;
    reply->content_type = content_type;
    reply->body.size = 0;
    const bool ok = sm_write_json(&reply->body, value) && sm_buffer_append(&reply->body, "\n", 1);
    json_decref(value);
    return ok;
}

void sm_reply_json(sm_reply *reply, int status, json_t *value) {
    sm_error error;
    if (!set_json(reply, status, "application/json", value) && !sm_fail_memory(&error))
        sm_reply_problem(reply, &error);
}

void sm_reply_problem(sm_reply *reply, const sm_error *error) {
    const int status = problems[error->code].status;
    reply->problem = error->code == SM_OK ? SM_INTERNAL : error->code;
    set_json(reply, status, "application/problem+json",
             json_pack("{sssssissso}", "type", "about:blank", "title", problems[error->code].title,
                       "status", status, "code", problems[error->code].name, "detail",
                       sm_json_text(error->detail)));
    if (status == 503 || status == 429)
        sm_reply_header(reply, "Retry-After", "1");
}

void sm_reply_clear(sm_reply *reply) {
    sm_buffer_free(&reply->body);
    for (int i = 0; i < reply->header_count; i++)
        free(reply->headers[i].name);
    free(reply->headers);
    *reply = (sm_reply){0};
}

json_t *sm_json_text(const char *text) {
    char *mended = strdup(text), *copy = mended ? malloc(2 * strlen(text) + 1) : NULL;
    if (copy) {
        sm_mend_utf8(mended);
        sm_copy_as_utf8(copy, mended);
    }
    free(mended);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}
