#include "client/cli/outputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/inputs.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

typedef struct {
    dev_t device;
    ino_t inode;
} identity;

const char *format_named(const json_t *catalogue, const char *name) {
    static const char *const aliases[][2] = {{"jpg", "jpeg"},  {"tif", "tiff"},
                                             {"pgm", "pnm"},   {"ppm", "pnm"},
                                             {"x-npy", "npy"}, {"x-portable-anymap", "pnm"}};
    const json_t *param = entry_named(json_object_get(catalogue, "output_parameters"), "format");
    const json_t *choices = json_object_get(param, "choices");
    for (size_t i = 0; name && i < COUNT(aliases); i++)
        if (strcasecmp(name, aliases[i][0]) == 0)
            name = aliases[i][1];
    for (size_t i = 0; name && i < json_array_size(choices); i++) {
        const char *choice = json_string_value(json_array_get(choices, i));
        if (choice && strcasecmp(name, choice) == 0)
            return choice;
    }
    return NULL;
}

const char *format_of_reply(const json_t *catalogue, const smalti_reply *reply) {
    const char *type = smalti_reply_output_count(reply) > 0
                           ? smalti_reply_output_type(reply, 0)
                           : smalti_reply_header(reply, "Content-Type");
    return type ? format_named(catalogue, base_name(type)) : NULL;
}

bool is_bundle(const char *format) {
    return same(format, "json") || same(format, "zip") || same(format, "dzi");
}

const char *extension_for(const char *format) {
    return same(format, "jpeg") ? "jpg" : same(format, "dzi") ? "zip" : format;
}

const char *format_for(const char *input, const char *format) {
    const char *extension = extension_of(input);
    return format ? format : extension && strcasecmp(extension, "npy") == 0 ? "npy" : "png";
}

bool is_stdout(const char *output) {
    return !output || same(output, "-") || same(output, "/dev/stdout");
}

bool check_output(const char *output) {
    struct stat status;
    if (is_stdout(output))
        return true;
    const bool exists = stat(output, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return fail("%s is a folder; -o names a file, and -d a folder", output);
    char *folder = text_of("%.*s.", (int)(base_name(output) - output), output);
    const bool ok = access(exists ? output : folder, W_OK) == 0 ||
                    fail("cannot write %s: %s", output, strerror(errno));
    free(folder);
    return ok;
}

bool check_picture_to_stdout(void) {
    return !isatty(STDOUT_FILENO) ||
           fail("the result is a picture, and stdout is a terminal; name a file with -o");
}

char *path_in(const char *folder, const char *prefix, const char *name) {
    return text_of("%s%s%s%s", folder, *base_name(folder) ? "/" : "", prefix, name);
}

static int by_value(const void *a, const void *b) {
    return strcmp(((const pair *)a)->value, ((const pair *)b)->value);
}

bool check_distinct(const list *outputs) {
    pair *sorted = need(calloc(outputs->count + 1, sizeof *sorted));
    bool ok = true;
    for (size_t i = 0; i < outputs->count; i++)
        sorted[i] = outputs->items[i];
    qsort(sorted, outputs->count, sizeof *sorted, by_value);
    for (size_t i = 1; ok && i < outputs->count; i++)
        if (same(sorted[i - 1].value, sorted[i].value))
            ok = fail("%s and %s would both be written to %s", sorted[i - 1].name, sorted[i].name,
                      sorted[i].value);
    free(sorted);
    return ok;
}

static bool identify(const char *path, identity *found) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *found = (identity){status.st_dev, status.st_ino};
    return true;
}

static int by_identity(const void *first, const void *second) {
    const identity *a = first, *b = second;
    return a->device != b->device ? (a->device > b->device) - (a->device < b->device)
                                  : (a->inode > b->inode) - (a->inode < b->inode);
}

/* What is sent for stdin is a copy, so the original is looked up. */
bool check_spared(const list *inputs, const list *outputs) {
    identity *known = need(calloc(inputs->count + 1, sizeof *known)), output;
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; i < inputs->count; i++)
        count += identify(same(inputs->items[i].name, "-") ? "/dev/stdin" : inputs->items[i].value,
                          &known[count]);
    qsort(known, count, sizeof *known, by_identity);
    for (size_t i = 0; ok && i < outputs->count; i++)
        if (identify(outputs->items[i].value, &output) &&
            bsearch(&output, known, count, sizeof *known, by_identity))
            ok = fail("%s is an input, and would be overwritten; write the result elsewhere",
                      outputs->items[i].value);
    free(known);
    return ok;
}

bool make_folder(const char *folder) {
    char *path = text_of("%s/", folder);
    int cause = 0;
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST && !cause)
            cause = errno;
    }
    const bool ok = access(path, W_OK) == 0 ||
                    fail("cannot write to %s: %s", folder, strerror(cause ? cause : errno));
    free(path);
    return ok;
}
