#include "client/cli/output_list.h"

#include <stdlib.h>

#include "client/cli/chain.h"
#include "client/cli/inputs.h"
#include "client/cli/outputs.h"
#include "client/cli/steps.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

/* The member that holds an output's first word until it is expanded. */
static const char WORD[] = "";

static bool is_picture(const name_scope *scope, const char *name) {
    return steps_give(scope->steps, json_array_size(scope->steps), name) ||
           list_find(scope->files, name) || entry_named(scope->inputs, name);
}

/* Returns a member, or NULL. The server takes a null for no member. */
static const json_t *given(const json_t *object, const char *member) {
    const json_t *value = json_object_get(object, member);
    return json_is_null(value) ? NULL : value;
}

static void set_default(json_t *object, const char *member, const char *value) {
    if (!given(object, member))
        json_object_set_new(object, member, json_string(value));
}

/* `small` is from=small, and `small.jpg` is from=small format=jpeg name=small.jpg. With `from`, or
 * for one operation, whose picture has no name, the word only names the output. */
static bool expand_word(json_t *output, const char *word, const name_scope *scope) {
    const char *extension = is_picture(scope, word) ? NULL : extension_of(word);
    const char *format = format_named(scope->catalogue, extension);
    const char *stated = format_of_output(scope->catalogue, output, format);
    if (format && !same(stated, format))
        return fail("the format is %s, but the output %s says %s", stated, word, format);
    char *stem = format ? stem_of(word) : text_of("%s", word);
    if (scope->steps || is_picture(scope, stem))
        set_default(output, "from", stem);
    if (format)
        set_default(output, "format", format);
    set_default(output, "name", word);
    free(stem);
    return true;
}

bool read_output_list(const char *text, const name_scope *scope, json_t *outputs) {
    static const chain_kind kind = {
        "output", WORD, "each output begins with a picture's name; see `smalti pipeline --help`"};
    json_t *read = read_chain(text, &kind);
    bool ok = read && (json_array_size(read) > 0 || fail("--outputs needs at least one output"));
    for (size_t i = 0; ok && i < json_array_size(read); i++) {
        json_t *output = json_array_get(read, i);
        const char *word = string_at(output, WORD);
        if (*word) {
            ok = expand_word(output, word, scope);
            json_object_del(output, WORD);
        }
        json_array_append(outputs, output);
    }
    json_decref(read);
    return ok;
}

bool outputs_take(const json_t *outputs, const char *name) {
    for (size_t i = 0; i < json_array_size(outputs); i++)
        if (same(string_at(json_array_get(outputs, i), "from"), name))
            return true;
    return false;
}

void fill_formats(json_t *outputs, const char *format) {
    for (size_t i = 0; i < json_array_size(outputs); i++)
        set_default(json_array_get(outputs, i), "format", format);
}

const char *format_of_output(const json_t *catalogue, const json_t *output, const char *fallback) {
    const char *own = string_at(output, "format"), *known = format_named(catalogue, own);
    return known ? known : *own ? own : fallback;
}

static char *name_of_output(const json_t *steps, const json_t *output) {
    const json_t *last = json_array_get(steps, json_array_size(steps) - 1);
    const json_t *name = given(output, "name");
    name = name ? name : given(output, "from");
    name = name ? name : given(last, "as");
    return name ? text_of_value(name) : text_of("image");
}

char *file_of_output(const json_t *catalogue, const json_t *steps, const json_t *output,
                     const char *format) {
    char *name = name_of_output(steps, output);
    format = format_of_output(catalogue, output, format);
    if (same(format_named(catalogue, extension_of(name)), format))
        return name;
    char *file = text_of("%s.%s", name, same(format, "tiff") ? "tif" : extension_for(format));
    free(name);
    return file;
}
