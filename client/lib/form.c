/* A request's multipart body. Nothing is copied, and a file is open only while it is being sent,
 * so a request may hold more files than the process can open and more bytes than it can hold. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/internal.h"

enum { LONGEST_IN_QUERY = 1024 };

typedef struct {
    const smalti__input *input;
    smalti_reply *reply;
    curl_off_t size, position;
    int fd;
} source;

bool smalti__in_body(const smalti_request *request, const smalti__param *param) {
    return request->inputs && strlen(param->value) > LONGEST_IN_QUERY;
}

static void close_file(source *from) {
    if (from->fd >= 0)
        close(from->fd);
    from->fd = -1;
}

static size_t read_file(source *from, char *buffer, size_t size) {
    const char *path = from->input->path;
    ssize_t got = -1;
    if (from->fd < 0) /* not blocking, in case a pipe has taken the file's place */
        from->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    while (from->fd >= 0 && (got = pread(from->fd, buffer, size, from->position)) < 0 &&
           errno == EINTR) {
    }
    if (got < 0)
        smalti__fail_errno(from->reply, "cannot_read", "read", path);
    else if (got == 0)
        smalti__fail(from->reply, "cannot_read", "%s shrank while it was being sent", path);
    return got > 0 ? (size_t)got : 0;
}

static size_t on_read(char *buffer, size_t unit, size_t count, void *context) {
    source *from = context;
    const curl_off_t left = from->size - from->position;
    size_t size = left < (curl_off_t)(unit * count) ? (size_t)left : unit * count;
    if (size == 0)
        return 0;
    if (from->input->path)
        size = read_file(from, buffer, size);
    else
        memcpy(buffer, (const char *)from->input->data + from->position, size);
    from->position += (curl_off_t)size;
    if (from->position == from->size)
        close_file(from);
    return size > 0 ? size : CURL_READFUNC_ABORT;
}

/* libcurl starts again when a kept connection turns out to be closed. */
static int on_seek(void *context, curl_off_t offset, int origin) {
    source *from = context;
    if (origin != SEEK_SET || offset < 0 || offset > from->size)
        return CURL_SEEKFUNC_FAIL;
    from->position = offset;
    return CURL_SEEKFUNC_OK;
}

static void on_free(void *context) {
    close_file(context);
    free(context);
}

/* Returns -1 for a file that cannot be sent. */
static curl_off_t size_of(const smalti__input *input, smalti_reply *reply) {
    struct stat status;
    if (!input->path)
        return (curl_off_t)input->size;
    if (stat(input->path, &status) != 0 || faccessat(AT_FDCWD, input->path, R_OK, AT_EACCESS) != 0)
        smalti__fail_errno(reply, "cannot_read", "read", input->path);
    else if (!S_ISREG(status.st_mode))
        smalti__fail(reply, "cannot_read", "%s is not a regular file", input->path);
    else
        return status.st_size;
    return -1;
}

static bool append_quoted(smalti__text *text, const char *string) {
    bool ok = smalti__append_string(text, "\"");
    for (const char *c = string; ok && *c; c++)
        ok = smalti__append(text, "\\", *c == '"' || *c == '\\') &&
             smalti__append(text, *c == '\r' || *c == '\n' ? " " : c, 1);
    return ok && smalti__append_string(text, "\"");
}

/* libcurl's own header would leave backslashes bare, and the daemon reads some as escapes. It also
 * reads %22 as the quote that browsers write so, except in RFC 8187's form. */
static bool name_part(curl_mimepart *part, const smalti__input *input) {
    smalti__text line = {0};
    const bool written =
        smalti__append_string(&line, "Content-Disposition: form-data; name=") &&
        append_quoted(&line, input->field) && smalti__append_string(&line, "; filename=") &&
        append_quoted(&line, input->name) &&
        (!strstr(input->name, "%22") || (smalti__append_string(&line, "; filename*=UTF-8''") &&
                                         smalti__append_escaped(&line, input->name)));
    struct curl_slist *headers = written ? curl_slist_append(NULL, line.data) : NULL;
    free(line.data);
    return headers && curl_mime_headers(part, headers, true) == CURLE_OK;
}

static bool add_input(curl_mime *form, const smalti__input *input, smalti_reply *reply) {
    const curl_off_t size = size_of(input, reply);
    if (size < 0)
        return false;
    curl_mimepart *part = curl_mime_addpart(form);
    source *from = part && name_part(part, input) ? malloc(sizeof *from) : NULL;
    if (!from)
        return smalti__fail_memory(reply);
    *from = (source){.input = input, .reply = reply, .size = size, .fd = -1};
    curl_mime_data_cb(part, size, on_read, on_seek, on_free, from); /* fails only without a part */
    return true;
}

static bool add_param(curl_mime *form, const smalti__param *param, smalti_reply *reply) {
    curl_mimepart *part = curl_mime_addpart(form);
    return (part && curl_mime_name(part, param->name) == CURLE_OK &&
            curl_mime_data(part, param->value, CURL_ZERO_TERMINATED) == CURLE_OK) ||
           smalti__fail_memory(reply);
}

curl_mime *smalti__form(CURL *curl, const smalti_request *request, smalti_reply *reply) {
    curl_mime *form = curl_mime_init(curl);
    bool ok = form || smalti__fail_memory(reply);
    for (const smalti__param *param = request->params; ok && param; param = param->next)
        if (param->value && smalti__in_body(request, param))
            ok = add_param(form, param, reply);
    for (const smalti__input *input = request->inputs; ok && input; input = input->next)
        ok = add_input(form, input, reply);
    if (ok)
        return form;
    curl_mime_free(form);
    return NULL;
}
