#include "client/cli/steps.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/cli/chain.h"
#include "client/cli/table.h"

json_t *read_steps(const char *text) {
    static const chain_kind kind = {
        "step", "op", "each step begins with an operation; see `smalti pipeline --help`"};
    return read_chain(text, &kind);
}

static const json_t *operation_of(const json_t *catalogue, const json_t *step) {
    return entry_named(json_object_get(catalogue, "ops"), string_at(step, "op"));
}

/* A last step that is told where to draw is there for its picture. */
json_t *describe_steps(const json_t *catalogue, const json_t *steps) {
    const json_t *ops = json_object_get(catalogue, "ops"), *op = NULL, *step = NULL;
    json_t *inputs = need(json_array()), *results = need(json_array());
    for (size_t i = 0; i < json_array_size(steps ? steps : ops); i++) {
        step = json_array_get(steps, i);
        op = steps ? operation_of(catalogue, step) : json_array_get(ops, i);
        json_array_extend(inputs, json_object_get(op, "inputs"));
        json_array_append_new(results, json_pack("{sO?}", "result", json_object_get(op, "result")));
    }
    const bool measures =
        json_is_true(json_object_get(op, "measures")) && !*string_at(step, "draw");
    return need(json_pack("{sssosbso}", "name", "pipeline", "inputs", inputs, "measures", measures,
                          "steps", results));
}

bool steps_give(const json_t *steps, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (same(json_string_value(json_object_get(json_array_get(steps, i), "as")), name))
            return true;
    return false;
}

static bool is_on(const json_t *value) {
    static const char *const words[] = {"true", "1", "yes", "on"};
    char *text = text_of_value(value);
    bool on = json_is_true(value);
    for (size_t i = 0; i < COUNT(words); i++)
        on |= strcasecmp(text, words[i]) == 0;
    free(text);
    return on;
}

bool step_accepts(const json_t *step, const json_t *input) {
    const char *needs = string_at(input, "needs"), *equals = strchr(needs, '=');
    if (!equals)
        return input;
    const json_t *given = json_object_getn(step, needs, equals - needs);
    return same(equals + 1, "true")
               ? is_on(given)
               : json_is_string(given) && strcasecmp(json_string_value(given), equals + 1) == 0;
}

/* Whether a step gives `name` for one of its operation's `inputs`, or as the picture to draw on. */
static bool names(const json_t *step, const json_t *inputs, const char *name) {
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if (same(string_at(step, string_at(json_array_get(inputs, i), "name")), name))
            return true;
    return same(string_at(step, "draw"), name);
}

/* An input is the latest picture of its own name, unless its step names another. Only the first
 * step takes `image` in that way. */
static bool takes_by_default(const json_t *steps, size_t index, const list *files,
                             const char *input) {
    const char *named = string_at(json_array_get(steps, index), input);
    if (same(input, "image"))
        return index == 0 && !*named;
    if (same(input, "other") && *string_at(json_array_get(steps, index), "reference"))
        return false;
    return !same(named, "image") && !list_find(files, named) && !steps_give(steps, index, named);
}

bool steps_take(const json_t *catalogue, const json_t *steps, const list *files,
                const char *input) {
    for (size_t i = 0; i < json_array_size(steps) && !steps_give(steps, i, input); i++) {
        const json_t *step = json_array_get(steps, i);
        const json_t *inputs = json_object_get(operation_of(catalogue, step), "inputs");
        if (names(step, inputs, input) ||
            (step_accepts(step, entry_named(inputs, input)) &&
             takes_by_default(steps, i, files, input)) ||
            (same(input, "other") && is_on(json_object_get(step, "both"))))
            return true;
    }
    return false;
}
