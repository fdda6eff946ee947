#include "server/http/multipart.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "kernels/base/bytes.h"

enum { LONGEST_BOUNDARY = 200, LONGEST_HEADER = 8192, LONGEST_VALUE = 1024, MOST_LINES = 1024 };
enum { WINDOW = 4 << 20 };

typedef struct {
    sm_bytes rest;
    const sm_spool *source;
    const sm_cancel_token *cancel;
} splitter;

/* Copies a parameter's value, quoted or not, as far as it fits, and returns what follows. */
static const char *take_value(const char *at, char value[LONGEST_VALUE]) {
    size_t length = 0;
    const bool quoted = *at == '"';
    for (at += quoted; *at && *at != (quoted ? '"' : ';'); at++) {
        /* Old browsers send the backslashes of a path as they are. */
        at += quoted && at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        /* Browsers and curl write a quote as %22. */
        const bool escaped = quoted && strncmp(at, "%22", 3) == 0;
        if (length < LONGEST_VALUE - 1)
            value[length++] = (char)(escaped ? '"' : *at);
        at += escaped ? 2 : 0;
    }
    while (!quoted && length > 0 && isspace((unsigned char)value[length - 1]))
        length--;
    value[length] = '\0';
    return at;
}

/* Finds `name` in a header such as `form-data; name="image"`. */
static bool find_parameter(const char *header, const char *name, char value[LONGEST_VALUE]) {
    for (const char *at = header; (at = strchr(at, ';'));) {
        at += 1 + strspn(at + 1, " \t");
        const size_t length = strcspn(at, "=; \t");
        const bool wanted = length == strlen(name) && strncasecmp(at, name, length) == 0;
        at += length + strspn(at + length, " \t");
        if (*at != '=')
            continue;
        at = take_value(at + 1 + strspn(at + 1, " \t"), value);
        if (wanted)
            return true;
    }
    return false;
}

/* Turns RFC 8187's `UTF-8''na%C3%AFve.png` into the name itself. */
static void decode_extended(char *value) {
    const char *quote = strchr(value, '\''), *second = quote ? strchr(quote + 1, '\'') : NULL;
    for (const char *at = second ? second + 1 : value; *at; at++) {
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            const char digits[] = {at[1], at[2], '\0'};
            *value++ = (char)strtol(digits, NULL, 16);
            at += 2;
        } else {
            *value++ = *at;
        }
    }
    *value = '\0';
}

/* Moves past a part's headers, and keeps the value of its Content-Disposition. */
static bool take_headers(sm_bytes *part, char disposition[LONGEST_HEADER]) {
    static const char wanted[] = "content-disposition";
    bool inside = false;
    size_t length = 0;
    for (int lines = 0; part->size > 0; lines++) {
        const char *line = (const char *)part->data;
        const char *newline = memchr(line, '\n', SM_MIN(part->size, LONGEST_HEADER));
        const size_t taken = newline ? (size_t)(newline + 1 - line) : part->size;
        size_t size = taken;
        while (size > 0 && (line[size - 1] == '\n' || line[size - 1] == '\r'))
            size--;
        *part = sm_skip(*part, taken);
        if (size == 0)
            break;
        if (*line != ' ' && *line != '\t') /* those continue the header before */
            inside = size >= sizeof wanted && strncasecmp(line, wanted, sizeof wanted - 1) == 0;
        if (lines == MOST_LINES || taken > LONGEST_HEADER ||
            (inside && length + size >= LONGEST_HEADER))
            return false;
        if (inside) {
            memcpy(disposition + length, line, size);
            length += size;
        }
    }
    disposition[length] = '\0';
    return true;
}

static bool visit_part(sm_bytes part, sm_part_visitor *visit, void *context, sm_error *error) {
    char disposition[LONGEST_HEADER], name[LONGEST_VALUE], filename[LONGEST_VALUE];
    if (!take_headers(&part, disposition))
        return sm_fail(error, SM_BAD_REQUEST,
                       "a multipart part has a header of over %d bytes, over %d headers, or no "
                       "empty line after them",
                       LONGEST_HEADER, MOST_LINES);
    const bool extended = find_parameter(disposition, "filename*", filename);
    if (extended)
        decode_extended(filename);
    const sm_part found = {
        find_parameter(disposition, "name", name) ? name : "",
        extended || find_parameter(disposition, "filename", filename) ? filename : NULL, part};
    return visit(context, &found, error);
}

/* Searches a window at a time, so that a spooled body is never all in memory. It finds nothing once
 * the cancel token has fired. */
static const uint8_t *search(const splitter *s, const char *text) {
    const size_t length = strlen(text);
    for (sm_bytes bytes = s->rest; !sm_is_cancelled(s->cancel); bytes = sm_skip(bytes, WINDOW)) {
        const uint8_t *found =
            memmem(bytes.data, SM_MIN(bytes.size, WINDOW + length), text, length);
        if (!found || (uintptr_t)found / WINDOW != (uintptr_t)bytes.data / WINDOW)
            sm_spool_forget(s->source);
        if (found || bytes.size <= WINDOW)
            return found;
    }
    return NULL;
}

/* `delimiter` is a newline, two dashes and the boundary. Returns how many bytes after one finish
 * its line: 0 if it is the last, and -1 if it only begins some longer text. */
static ptrdiff_t rest_of_line(sm_bytes after) {
    if (sm_has_at(after, 0, "--"))
        return 0;
    size_t at = 0;
    while (at < SM_MIN(after.size, LONGEST_HEADER) &&
           (after.data[at] == ' ' || after.data[at] == '\t'))
        at++;
    at += sm_has_at(after, at, "\r");
    return sm_has_at(after, at, "\n") ? (ptrdiff_t)at + 1 : -1;
}

/* Cuts the rest at its next delimiter. Returns as rest_of_line does, with -1 for none. */
static ptrdiff_t take_part(splitter *s, const char *delimiter, sm_bytes *part) {
    const size_t length = strlen(delimiter);
    *part = s->rest;
    for (const uint8_t *found; (found = search(s, delimiter));) {
        s->rest = sm_skip(s->rest, found + length - s->rest.data);
        const ptrdiff_t tail = rest_of_line(s->rest);
        if (tail >= 0) {
            part->size = found - part->data;
            s->rest = sm_skip(s->rest, tail);
            return tail;
        }
    }
    return -1;
}

bool sm_each_part(const char *content_type, sm_bytes body, const sm_spool *source,
                  const sm_cancel_token *cancel, sm_part_visitor *visit, void *context,
                  sm_error *error) {
    char boundary[LONGEST_VALUE], delimiter[LONGEST_VALUE + 4];
    if (!find_parameter(content_type, "boundary", boundary) || !*boundary ||
        strlen(boundary) > LONGEST_BOUNDARY)
        return sm_fail(error, SM_BAD_REQUEST,
                       "the multipart Content-Type has no usable boundary; let your HTTP library "
                       "set that header itself");
    snprintf(delimiter, sizeof delimiter, "\r\n--%s", boundary);

    /* The first delimiter needs no newline before it, and shows which newline the body uses. */
    splitter s = {body, source, cancel};
    sm_bytes part;
    ptrdiff_t tail = take_part(&s, delimiter + 2, &part);
    const bool bare_newlines = tail > 0 && s.rest.data[-2] != '\r';
    while (tail > 0) {
        tail = take_part(&s, delimiter + bare_newlines, &part);
        if (tail >= 0 && !visit_part(part, visit, context, error))
            return false;
    }
    if (!sm_cancel_check(cancel, error))
        return false;
    return tail == 0 ||
           sm_fail(error, SM_BAD_REQUEST,
                   "the multipart body has no closing boundary `--%.80s--`; send the whole body",
                   boundary);
}
