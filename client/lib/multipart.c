/* Finds the outputs in a multipart reply: a part for each, and the JSON reply as `result`.
 *
 * Names come from the JSON, which lists the outputs in the order of their parts. A part's header
 * cannot tell a quote from the text %22. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/lib/internal.h"

enum { LONGEST_BOUNDARY = 70 }; /* RFC 2046 */

static bool malformed(smalti_reply *reply) {
    return smalti__fail(reply, "bad_reply", "the reply's parts are malformed");
}

static const char *find(const char *start, const char *end, const char *text) {
    return memmem(start, end - start, text, strlen(text));
}

static const char *copy_of(smalti_reply *reply, const char *start, const char *end) {
    return smalti__keep_copy(reply, start, end - start);
}

/* `headers` begins with a line break. */
static bool add_part(smalti_reply *reply, const char *headers, smalti__span body) {
    static const char field[] = "\r\nContent-Type:";
    if (strstr(headers, "; name=\"result\""))
        return (reply->json = copy_of(reply, body.start, body.end));
    const char *type = strcasestr(headers, field);
    if (!type)
        return malformed(reply);
    type += strlen(field);
    type += strspn(type, " \t");
    smalti__output *outputs =
        reallocarray(reply->outputs, reply->output_count + 1, sizeof *outputs);
    if (!outputs)
        return smalti__fail_memory(reply);
    reply->outputs = outputs;
    type = copy_of(reply, type, type + strcspn(type, "\r"));
    outputs[reply->output_count++] = (smalti__output){.type = type, .body = body};
    return type;
}

/* `delimiter` is a line break, two dashes and the boundary. The first has no line break. */
static bool split(smalti_reply *reply, const char *delimiter) {
    size_t size;
    const size_t length = strlen(delimiter);
    const char *at = smalti_reply_body(reply, &size), *end = at + size;
    if (strncmp(at, delimiter + 2, length - 2) != 0)
        return malformed(reply);
    for (at += length - 2; strncmp(at, "--", 2) != 0;) {
        const char *next = find(at, end, delimiter);
        const char *gap = next ? find(at, next, "\r\n\r\n") : NULL;
        if (!gap)
            return malformed(reply);
        const char *headers = copy_of(reply, at, gap);
        if (!headers || !add_part(reply, headers, (smalti__span){gap + 4, next}))
            return false;
        at = next + length;
    }
    return true;
}

/* Whether a name stays in the folder that it is saved to, and is not hidden there. */
static bool is_plain_file_name(const char *name) {
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c < ' ' || *c == 0x7f || *c == '/' || *c == '\\')
            return false;
    return *name && *name != '.';
}

static bool name_outputs(smalti_reply *reply) {
    smalti__span object, name, file;
    if (!reply->json || !smalti__json_find(reply->json, "outputs", &object) || *object.start != '{')
        return malformed(reply);
    const char *member = object.start + 1;
    for (size_t i = 0; i < reply->output_count; i++) {
        smalti__output *output = &reply->outputs[i];
        output->about = smalti__json_member(member, &name);
        if (!output->about || !smalti__json_find(output->about, "file", &file))
            return malformed(reply);
        member = smalti__json_next(output->about);
        output->name = smalti__keep_value(reply, name);
        output->file = smalti__keep_value(reply, file);
        if (!output->name || !output->file)
            return malformed(reply);
        if (!is_plain_file_name(output->file))
            return smalti__fail(reply, "bad_reply", "the reply's `%s` is not a plain file name",
                                output->file);
    }
    return !member || malformed(reply);
}

static bool read_parts(smalti_reply *reply, const char *type) {
    char delimiter[sizeof "\r\n--" + LONGEST_BOUNDARY];
    const char *boundary = strcasestr(type, "boundary=");
    if (!boundary)
        return malformed(reply);
    boundary += strlen("boundary=");
    boundary += *boundary == '"';
    snprintf(delimiter, sizeof delimiter, "\r\n--%.*s", (int)strcspn(boundary, "\";"), boundary);
    return split(reply, delimiter) && name_outputs(reply);
}

void smalti__find_outputs(smalti_reply *reply) {
    static const char multipart[] = "multipart/form-data";
    const char *type = smalti_reply_header(reply, "Content-Type");
    if (type && strncasecmp(type, multipart, strlen(multipart)) == 0 && !read_parts(reply, type))
        reply->output_count = 0;
}
