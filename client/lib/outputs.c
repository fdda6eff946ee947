/* Reading and saving a reply's several outputs. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "client/lib/internal.h"

size_t smalti_reply_output_count(const smalti_reply *reply) {
    return reply ? reply->output_count : 0;
}

/* Past the end, it gives an output whose members are all NULL. */
static smalti__output output_at(const smalti_reply *reply, size_t index) {
    return index < smalti_reply_output_count(reply) ? reply->outputs[index] : (smalti__output){0};
}

const char *smalti_reply_output_name(const smalti_reply *reply, size_t index) {
    return output_at(reply, index).name;
}

const char *smalti_reply_output_file(const smalti_reply *reply, size_t index) {
    return output_at(reply, index).file;
}

const char *smalti_reply_output_type(const smalti_reply *reply, size_t index) {
    return output_at(reply, index).type;
}

const void *smalti_reply_output_body(const smalti_reply *reply, size_t index, size_t *size) {
    const smalti__span body = output_at(reply, index).body;
    if (size)
        *size = body.start ? body.end - body.start : 0;
    return body.start;
}

const char *smalti_reply_output_value(smalti_reply *reply, size_t index, const char *path) {
    const char *about = output_at(reply, index).about;
    smalti__span value;
    return about && path && smalti__json_find(about, path, &value)
               ? smalti__keep_value(reply, value)
               : NULL;
}

int smalti_reply_output_save(smalti_reply *reply, size_t index, const char *path) {
    if (!smalti_reply_error(reply) && index >= reply->output_count)
        smalti__fail(reply, "bad_argument", "the reply has %zu outputs, and none at index %zu",
                     reply->output_count, index);
    return smalti__save(reply, output_at(reply, index).body, path);
}

typedef struct {
    const char *folder, *prefix;
} place;

static bool path_of(smalti_reply *reply, size_t index, place to, char path[PATH_MAX]) {
    const char *slash = to.folder[strlen(to.folder) - 1] == '/' ? "" : "/";
    const int length = snprintf(path, PATH_MAX, "%s%s%s%s", to.folder, slash, to.prefix,
                                reply->outputs[index].file);
    errno = ENAMETOOLONG;
    return length < PATH_MAX || smalti__fail_errno(reply, "cannot_write", "write to", to.folder);
}

/* The server chose the name, so it must not lead out of the folder through a link. */
static bool check_target(smalti_reply *reply, size_t index, place to) {
    char path[PATH_MAX];
    struct stat status;
    if (!path_of(reply, index, to, path))
        return false;
    for (size_t i = 0; i < index; i++)
        if (strcmp(reply->outputs[i].file, reply->outputs[index].file) == 0)
            return smalti__fail(reply, "cannot_write", "`%s` and `%s` would both be written to %s",
                                reply->outputs[i].name, reply->outputs[index].name, path);
    return lstat(path, &status) != 0 || S_ISREG(status.st_mode) ||
           smalti__fail(reply, "cannot_write", "cannot write %s: it is %s", path,
                        S_ISLNK(status.st_mode) ? "a link" : "not a regular file");
}

static bool check_place(smalti_reply *reply, place to) {
    if (!to.folder || !*to.folder || strchr(to.prefix, '/'))
        return smalti__fail(reply, "bad_argument",
                            "the folder is empty, or the prefix has a slash");
    if (reply->output_count == 0)
        return smalti__fail(reply, "bad_argument", "the reply is one file, and has no outputs");
    for (size_t i = 0; i < reply->output_count; i++)
        if (!check_target(reply, i, to))
            return false;
    return mkdir(to.folder, 0777) == 0 || errno == EEXIST ||
           smalti__fail_errno(reply, "cannot_write", "make", to.folder);
}

int smalti_reply_save_outputs(smalti_reply *reply, const char *folder, const char *prefix) {
    const place to = {folder, prefix ? prefix : ""};
    char path[PATH_MAX];
    bool ok = !smalti_reply_error(reply) && check_place(reply, to);
    for (size_t i = 0; ok && i < reply->output_count; i++)
        ok = path_of(reply, i, to, path) && smalti_reply_output_save(reply, i, path) == 0;
    return ok ? 0 : -1;
}
