/* Reading replies, and putting errors into them. A NULL reply is one that memory ran out for. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/lib/internal.h"

static const char NO_MEMORY[] = "no_memory", NO_MEMORY_TEXT[] = "the client has run out of memory";

/* A string that was handed to the caller, and lasts as long as the reply. */
struct smalti__kept {
    struct smalti__kept *next;
    char text[];
};

static char *keep(smalti_reply *reply, size_t length) {
    struct smalti__kept *kept = malloc(sizeof *kept + length + 1);
    if (!kept) {
        smalti__fail_memory(reply);
        return NULL;
    }
    kept->next = reply->kept;
    reply->kept = kept;
    return kept->text;
}

const char *smalti__keep_copy(smalti_reply *reply, const char *text, size_t length) {
    char *copy = keep(reply, length);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

const char *smalti__keep_value(smalti_reply *reply, smalti__span value) {
    char *text = strncmp(value.start, "null", 4) == 0 ? NULL : keep(reply, value.end - value.start);
    if (text)
        smalti__json_text(value, text);
    return text;
}

smalti_reply *smalti__reply_new(void) {
    return calloc(1, sizeof(smalti_reply));
}

void smalti_reply_free(smalti_reply *reply) {
    if (!reply)
        return;
    for (struct smalti__kept *kept = reply->kept, *next; kept; kept = next) {
        next = kept->next;
        free(kept);
    }
    free(reply->headers.data);
    free(reply->body.data);
    free(reply->outputs);
    free(reply);
}

bool smalti__fail_memory(smalti_reply *reply) {
    if (!reply->error) {
        reply->code = NO_MEMORY;
        reply->error = NO_MEMORY_TEXT;
    }
    return false;
}

/* `code` is a literal, or one of the reply's own values. */
bool smalti__fail(smalti_reply *reply, const char *code, const char *format, ...) {
    if (reply->error)
        return false;
    char *message;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0)
        return smalti__fail_memory(reply);
    const char *kept = smalti__keep_copy(reply, message, length);
    if (kept) {
        reply->code = code;
        reply->error = kept;
    }
    free(message);
    return false;
}

bool smalti__fail_errno(smalti_reply *reply, const char *code, const char *verb, const char *path) {
    char buffer[128];
    return smalti__fail(reply, code, "cannot %s %s: %s", verb, path,
                        strerror_r(errno, buffer, sizeof buffer));
}

const char *smalti_reply_error(const smalti_reply *reply) {
    return reply ? reply->error : NO_MEMORY_TEXT;
}

const char *smalti_reply_code(const smalti_reply *reply) {
    return !reply ? NO_MEMORY : reply->code ? reply->code : "";
}

int smalti_reply_status(const smalti_reply *reply) {
    return reply ? reply->status : 0;
}

const char *smalti_reply_header(const smalti_reply *reply, const char *name) {
    for (size_t at = 0; reply && name && at < reply->headers.size;) {
        const char *found = reply->headers.data + at, *value = found + strlen(found) + 1;
        if (strcasecmp(found, name) == 0)
            return value;
        at = value + strlen(value) + 1 - reply->headers.data;
    }
    return NULL;
}

const void *smalti_reply_body(const smalti_reply *reply, size_t *size) {
    if (size)
        *size = reply ? reply->body.size : 0;
    return reply && reply->body.data ? reply->body.data : "";
}

/* With a picture, a header stands for a member of the JSON reply. */
static bool find_in_header(const smalti_reply *reply, const char *header, const char *member,
                           const char *path, smalti__span *value) {
    const char *json = smalti_reply_header(reply, header);
    const size_t length = strcspn(path, ".");
    return json && length == strlen(member) && strncmp(path, member, length) == 0 &&
           smalti__json_find(json, path + length + (path[length] == '.'), value);
}

const char *smalti_reply_json(const smalti_reply *reply) {
    const char *type = smalti_reply_header(reply, "Content-Type");
    if (reply && reply->json)
        return reply->json;
    return type && strcasestr(type, "json") ? smalti_reply_body(reply, NULL) : NULL;
}

static bool find_value(const smalti_reply *reply, const char *path, smalti__span *value) {
    const char *json = smalti_reply_json(reply);
    if (json)
        return smalti__json_find(json, path, value);
    return find_in_header(reply, "Smalti-Result", "result", path, value) ||
           find_in_header(reply, "Smalti-Steps", "steps", path, value);
}

const char *smalti_reply_value(smalti_reply *reply, const char *path) {
    smalti__span value;
    return reply && path && find_value(reply, path, &value) ? smalti__keep_value(reply, value)
                                                            : NULL;
}

/* The header is a list of percent-encoded names. */
const char *smalti_reply_unused(smalti_reply *reply, size_t index) {
    static const char separators[] = ", ";
    const char *at = smalti_reply_header(reply, "Smalti-Unused");
    for (; at && *(at += strspn(at, separators)) && index > 0; index--)
        at += strcspn(at, separators);
    if (!at || !*at)
        return NULL;
    char *name = curl_easy_unescape(NULL, at, (int)strcspn(at, separators), NULL);
    const char *kept = name ? smalti__keep_copy(reply, name, strlen(name)) : NULL;
    if (!name)
        smalti__fail_memory(reply);
    curl_free(name);
    return kept;
}
