#include "client/cli/chain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/arguments.h"
#include "client/cli/terminal.h"

static const char SPACE[] = " \t\r\n";

/* A NULL `value` is a switch that is on. */
static bool set_member(json_t *object, const char *name, const char *value, const char *noun) {
    if (json_object_get(object, name))
        return fail("`%s` is given twice in one %s; put a | between %ss", name, noun, noun);
    return json_object_set_new(object, name, value ? json_string(value) : json_true()) == 0 ||
           fail("the %ss are not UTF-8", noun);
}

/* Takes `name=value`, or `name` alone. */
static bool add_setting(json_t *object, char *word, const char *noun) {
    char *value = word;
    const char *name = respell(strsep(&value, "="), '-', '_');
    if (*name == '_')
        return fail("each %s's parameters are written name=value, without dashes before them",
                    noun);
    return set_member(object, name, value, noun);
}

static bool add_object(json_t *array, char *text, const chain_kind *kind) {
    char *rest = NULL, *word = strtok_r(text, SPACE, &rest);
    if (!word)
        return fail("%s", kind->empty);
    json_t *object = need(json_object());
    json_array_append_new(array, object);
    bool ok = strchr(word, '=') ? add_setting(object, word, kind->noun)
                                : set_member(object, kind->head, word, kind->noun);
    while (ok && (word = strtok_r(NULL, SPACE, &rest)))
        ok = add_setting(object, word, kind->noun);
    return ok;
}

static json_t *parse_words(const char *text, const chain_kind *kind) {
    json_t *array = need(json_array());
    char *copy = need(strdup(text)), *rest = copy;
    bool ok = true;
    while (ok && rest)
        ok = add_object(array, strsep(&rest, "|"), kind);
    free(copy);
    if (ok)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *parse(const char *text, const chain_kind *kind) {
    json_error_t error;
    if (text[strspn(text, SPACE)] != '[')
        return parse_words(text, kind);
    json_t *array = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!array)
        complain("the %ss are not JSON: %s, on line %d", kind->noun, error.text, error.line);
    return array;
}

json_t *read_chain(const char *text, const chain_kind *kind) {
    if (*text != '@')
        return parse(text, kind);
    FILE *file = fopen(text + 1, "re");
    char *content = NULL;
    size_t capacity = 0;
    json_t *array = NULL;
    if (file && getdelim(&content, &capacity, '\0', file) > 0)
        array = parse(content, kind);
    else
        complain("cannot read %ss from %s: %s", kind->noun, text + 1,
                 file && !ferror(file) ? "it is empty" : strerror(errno));
    if (file)
        fclose(file);
    free(content);
    return array;
}
