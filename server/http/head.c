#include "server/http/head.h"

#include <microhttpd.h>
#include <stdlib.h>

#include "server/http/fields.h"

static const char *const names[] = {
    [SM_ACCEPT] = "Accept",
    [SM_ASKED_HEADERS] = "Access-Control-Request-Headers",
    [SM_EXPECT] = "Expect",
    [SM_IF_MATCH] = "If-Match",
    [SM_IF_NONE_MATCH] = "If-None-Match",
    [SM_PREFER] = "Prefer",
    [SM_TRANSFER_ENCODING] = "Transfer-Encoding",
    [SM_API_KEY] = "API-Key",
    [SM_ASKED_METHOD] = "Access-Control-Request-Method",
    [SM_AUTHORIZATION] = "Authorization",
    [SM_CONTENT_LENGTH] = "Content-Length",
    [SM_CONTENT_TYPE] = "Content-Type",
    [SM_FETCH_DEST] = "Sec-Fetch-Dest",
    [SM_FETCH_SITE] = "Sec-Fetch-Site",
    [SM_HOST] = "Host",
    [SM_ORIGIN] = "Origin",
    [SM_REFERER] = "Referer",
    [SM_REQUEST_ID] = "X-Request-Id",
};
_Static_assert(SM_COUNT(names) == SM_HEADER_COUNT, "each header needs its name");

typedef struct {
    sm_head *head;
    size_t lengths[SM_HEADER_COUNT];
    sm_error *error;
    bool ok;
} reading;

static bool append(reading *r, sm_header_name name, sm_phrase value) {
    const size_t length = r->lengths[name];
    char *text = realloc(r->head->values[name], length + strlen(", ") + value.length + 1);
    if (!text)
        return sm_fail_memory(r->error);
    char *end = mempcpy(stpcpy(text + length, length ? ", " : ""), value.text, value.length);
    *end = '\0';
    r->head->values[name] = text;
    r->lengths[name] = end - text;
    return true;
}

static bool keep(reading *r, sm_header_name name, sm_phrase value) {
    const char *earlier = r->head->values[name];
    if (!earlier || name <= SM_TRANSFER_ENCODING)
        return append(r, name, value);
    if (name == SM_CONTENT_LENGTH && !sm_phrase_is(value, earlier))
        return sm_fail(r->error, SM_BAD_REQUEST,
                       "the request has two Content-Lengths that disagree; send one");
    return name != SM_HOST ||
           sm_fail(r->error, SM_BAD_REQUEST, "the request has two Host headers; send one");
}

/* Before version 1.0, libmicrohttpd adds a continuation line to a copy of the header's name, and
 * not to its value. Only then does the name lie behind the value. */
static bool is_folded(const char *name, const char *value) {
    return MHD_VERSION < 0x01000000 && (uintptr_t)name > (uintptr_t)value;
}

/* A proxy might read such a line as another header than we do. */
static bool check_line(const char *name, const char *value, sm_error *error) {
    return (*name && !strpbrk(name, " \t\r\v\f") && !strchr(value, '\r') &&
            !is_folded(name, value)) ||
           sm_fail(error, SM_BAD_REQUEST,
                   "a header is malformed; send each on one line, with no space before its colon");
}

static enum MHD_Result take_line(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value) {
    (void)kind;
    reading *r = context;
    r->ok = check_line(name, value, r->error);
    for (int i = 0; r->ok && i < SM_HEADER_COUNT; i++)
        if (strcasecmp(name, names[i]) == 0)
            r->ok = keep(r, i, sm_trimmed(sm_phrase_of(value)));
    return r->ok ? MHD_YES : MHD_NO;
}

/* libmicrohttpd goes by the first line, blanks and all, and after any but `chunked` it would wait
 * for the connection's end. */
static bool check_coding(const sm_head *head, struct MHD_Connection *connection,
                         const char *version, sm_error *error) {
    const char *coding = head->values[SM_TRANSFER_ENCODING];
    if (!coding)
        return true;
    const char *first =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, names[SM_TRANSFER_ENCODING]);
    if (strcasecmp(coding, "chunked") != 0 || strcasecmp(first, "chunked") != 0)
        return sm_fail(error, SM_BAD_REQUEST,
                       "Transfer-Encoding cannot be `%.60s`; send `chunked`, or a Content-Length",
                       coding);
    return (!head->values[SM_CONTENT_LENGTH] && strcmp(version, MHD_HTTP_VERSION_1_0) != 0) ||
           sm_fail(error, SM_BAD_REQUEST,
                   "Transfer-Encoding cannot go with Content-Length, or with HTTP/1.0; leave it "
                   "out, or send it alone in HTTP/1.1");
}

static bool take_authority(reading *r, const char **target) {
    if (strncasecmp(*target, "http://", 7) != 0 && strncasecmp(*target, "https://", 8) != 0)
        return true;
    const char *host = strchr(*target, '/') + 2;
    const size_t length = strcspn(host, "/");
    *target = host[length] ? host + length : "/";
    r->lengths[SM_HOST] = 0;
    if (length == 0 || *host == ':' || memchr(host, '@', length))
        return sm_fail(r->error, SM_BAD_REQUEST,
                       "a target that begins with http:// needs a host, and cannot name a user");
    return append(r, SM_HOST, (sm_phrase){host, length});
}

bool sm_head_read(sm_head *head, struct MHD_Connection *connection, const char *version,
                  const char **target, sm_error *error) {
    reading r = {head, .error = error, .ok = true};
    MHD_get_connection_values(connection, MHD_HEADER_KIND, take_line, &r);
    return r.ok && check_coding(head, connection, version, error) && take_authority(&r, target);
}

void sm_head_clear(sm_head *head) {
    for (int i = 0; i < SM_HEADER_COUNT; i++)
        free(head->values[i]);
    *head = (sm_head){0};
}
