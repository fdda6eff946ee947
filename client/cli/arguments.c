#include "client/cli/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "client/cli/table.h"
#include "client/cli/terminal.h"

typedef struct {
    words line;
    const json_t *about, *more;
    arguments *read;
} reader;

char *respell(char *name, char from, char to) {
    for (char *c = name; (c = strchr(c, from)); c++)
        *c = to;
    return name;
}

const char *option_of(const char *parameter) {
    return same(parameter, "output") ? "show" : parameter;
}

static const json_t *find_param(const reader *r, const char *name) {
    const json_t *own = entry_named(json_object_get(r->about, "parameters"), name);
    return own ? own : entry_named(r->more, name);
}

static bool is_boolean(const json_t *param) {
    return same(string_at(param, "type"), "boolean");
}

/* The picture itself is an operand. */
static bool is_input(const reader *r, const char *name) {
    return !same(name, "image") && entry_named(json_object_get(r->about, "inputs"), name);
}

static bool refuse(const reader *r, const char *word) {
    const char *name = string_at(r->about, "name");
    return fail("`%s` has no option %.*s; see `smalti %s --help`", name, shown_length(word), word,
                name);
}

/* `value` is what followed an =, or NULL. */
static bool take_named(reader *r, const char *word, const char *name, const char *value) {
    name = same(name, option_of("output")) ? "output" : name;
    const json_t *param = find_param(r, name);
    if (!param && !value && strncmp(name, "no_", 3) == 0 && is_boolean(find_param(r, name + 3)))
        return list_add(&r->read->params, name + 3, "false");
    if (!param && !is_input(r, name))
        return refuse(r, word);
    if (!value)
        value = is_boolean(param) ? "true" : shift(&r->line);
    if (!value || !*value)
        return fail("%.*s needs a value", (int)strcspn(word, "="), word);
    return list_add(param ? &r->read->params : &r->read->inputs, name, value);
}

static bool take_option(reader *r, const char *word) {
    if (word[1] != '-')
        return refuse(r, word);
    const char *equals = strchr(word, '=');
    char *name = respell(need(strndup(word + 2, strcspn(word + 2, "="))), '-', '_');
    const bool ok = take_named(r, word, name, equals ? equals + 1 : NULL);
    free(name);
    return ok;
}

bool read_arguments(words line, const json_t *about, const json_t *more, arguments *read) {
    reader r = {line, about, more, read};
    bool ended = false;
    for (const char *word; (word = shift(&r.line));) {
        if (!ended && same(word, "--"))
            ended = true;
        else if (ended || word[0] != '-' || !word[1])
            list_add(&read->operands, "", word);
        else if (!take_option(&r, word))
            return false;
    }
    return true;
}

void clear_arguments(arguments *read) {
    list_clear(&read->params);
    list_clear(&read->inputs);
    list_clear(&read->operands);
}

void set_params(smalti_request *request, const arguments *read) {
    for (size_t i = 0; i < read->params.count; i++)
        smalti_request_param(request, read->params.items[i].name, read->params.items[i].value);
}
