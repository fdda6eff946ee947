#include "client/cli/steps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/arguments.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

static const char SPACE[] = " \t\r\n";

/* Takes `name=value`, or `name` for a switch that is on. */
static bool add_setting(json_t *step, char *word) {
    char *value = word;
    const char *name = respell(strsep(&value, "="), '-', '_');
    if (*name == '_')
        return fail("a step's parameters are written name=value, without dashes before them");
    if (json_object_get(step, name))
        return fail("`%s` is given twice in one step; put a | between steps", name);
    return json_object_set_new(step, name, value ? json_string(value) : json_true()) == 0 ||
           fail("the steps are not UTF-8");
}

static bool add_step(json_t *steps, char *text) {
    char *rest = NULL;
    const char *op = strtok_r(text, SPACE, &rest);
    json_t *step = op ? json_pack("{ss}", "op", op) : NULL;
    if (json_array_append_new(steps, step) != 0)
        return fail("each step begins with an operation; see `smalti pipeline --help`");
    for (char *word; (word = strtok_r(NULL, SPACE, &rest));)
        if (!add_setting(step, word))
            return false;
    return true;
}

static json_t *read_chain(const char *text) {
    json_t *steps = need(json_array());
    char *copy = need(strdup(text)), *rest = copy;
    bool ok = true;
    while (ok && rest)
        ok = add_step(steps, strsep(&rest, "|"));
    free(copy);
    if (ok)
        return steps;
    json_decref(steps);
    return NULL;
}

static json_t *parse(const char *text) {
    json_error_t error;
    if (text[strspn(text, SPACE)] != '[')
        return read_chain(text);
    json_t *steps = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!steps)
        complain("the steps are not JSON: %s, on line %d", error.text, error.line);
    return steps;
}

json_t *read_steps(const char *text) {
    if (*text != '@')
        return parse(text);
    FILE *file = fopen(text + 1, "re");
    char *content = NULL;
    size_t capacity = 0;
    json_t *steps = NULL;
    if (file && getdelim(&content, &capacity, '\0', file) > 0)
        steps = parse(content);
    else
        complain("cannot read steps from %s: %s", text + 1,
                 file && !ferror(file) ? "it is empty" : strerror(errno));
    if (file)
        fclose(file);
    free(content);
    return steps;
}

json_t *describe_steps(const json_t *catalogue, const json_t *steps) {
    const json_t *ops = json_object_get(catalogue, "ops"), *op = NULL;
    json_t *inputs = need(json_array()), *results = need(json_array());
    for (size_t i = 0; i < json_array_size(steps ? steps : ops); i++) {
        op = steps ? entry_named(ops, string_at(json_array_get(steps, i), "op"))
                   : json_array_get(ops, i);
        json_array_extend(inputs, json_object_get(op, "inputs"));
        json_array_append_new(results, json_pack("{sO?}", "result", json_object_get(op, "result")));
    }
    return need(json_pack("{sssosO?so}", "name", "pipeline", "inputs", inputs, "measures",
                          json_object_get(op, "measures"), "steps", results));
}
