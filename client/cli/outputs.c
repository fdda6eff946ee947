#include "client/cli/outputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/inputs.h"
#include "client/cli/session.h"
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
    const char *type = smalti_reply_header(reply, "Content-Type");
    return type ? format_named(catalogue, base_name(type)) : NULL;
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

static char *output_for(const char *path, const char *folder, const char *format) {
    const char *name = base_name(path), *extension = extension_of(path);
    const size_t stem = extension ? (size_t)(extension - 1 - name) : strlen(name);
    if (!format)
        format = extension && strcasecmp(extension, "npy") == 0 ? "npy" : "png";
    return text_of("%s%s%.*s.%s", folder, *base_name(folder) ? "/" : "", (int)stem, name,
                   same(format, "jpeg") ? "jpg" : format);
}

static int by_value(const void *a, const void *b) {
    return strcmp(((const pair *)a)->value, ((const pair *)b)->value);
}

static bool check_distinct(const list *outputs) {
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

/* With the folders above it. */
static bool make_folder(const char *folder) {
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

bool name_outputs(const list *files, const char *folder, const char *format, list *outputs) {
    for (size_t i = 0; i < files->count; i++) {
        const char *name = files->items[i].name;
        if (same(name, "-"))
            return fail("stdin has no name to give its result; use -o");
        char *path = output_for(name, folder, format);
        list_add(outputs, name, path);
        free(path);
    }
    /* The folder comes first, since a path such as new/.. leads nowhere until it is made. */
    return check_distinct(outputs) && make_folder(folder) && check_spared(files, outputs);
}

/* The rest stays as the server wrote it, to the last digit. */
static void say_labelled(const char *json, const char *file) {
    json_t *name = json_of_text(file);
    char *quoted = need(json_dumps(name, JSON_ENCODE_ANY));
    char *line = text_of("{\"file\":%s,%s", quoted, json + 1);
    say_json(line);
    free(line);
    free(quoted);
    json_decref(name);
}

static bool print_reply(const smalti_reply *reply, const char *file) {
    const char *type = smalti_reply_header(reply, "Content-Type");
    size_t size;
    const char *body = smalti_reply_body(reply, &size);
    const bool json = type && strstr(type, "json");
    if (json && file && *body == '{')
        say_labelled(body, file);
    else if (json)
        say_json(body);
    else if (!check_picture_to_stdout() || fwrite(body, 1, size, stdout) < size)
        return false;
    return fflush(stdout) == 0; /* main explains a failure */
}

bool deliver(smalti_reply *reply, const char *output, const char *file) {
    if (is_stdout(output))
        return succeeded(reply, file) && print_reply(reply, file);
    smalti_reply_save(reply, output);
    return succeeded(reply, file);
}
