#include "client/cli/table.h"

#include <ctype.h>
#include <stdlib.h>

#include "client/cli/terminal.h"

enum { GAP = 2 };

const char *string_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_t *entry_named(const json_t *array, const char *name) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (same(string_at(json_array_get(array, i), "name"), name))
            return json_array_get(array, i);
    return NULL;
}

char *text_of_value(const json_t *value) {
    if (!value || json_is_null(value))
        return text_of("-");
    if (json_is_string(value))
        return text_of("%s", json_string_value(value));
    if (json_is_real(value))
        return text_of("%.10g", json_real_value(value));
    return need(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY));
}

json_t *json_of_text(const char *text) {
    json_t *json = json_string(text);
    char *escaped = json ? NULL : visible(text);
    json = json ? json : json_string(escaped);
    free(escaped);
    return need(json);
}

/* Row 0 is the heading. The caller frees the result. */
static char *cell_at(const json_t *rows, size_t row, const char *member) {
    char *text = row == 0 ? text_of("%s", member)
                          : text_of_value(json_object_get(json_array_get(rows, row - 1), member));
    for (char *c = text; row == 0 && *c; c++)
        *c = (char)toupper((unsigned char)*c);
    char *cell = visible(text);
    free(text);
    return cell;
}

static void print_row(const json_t *rows, size_t row, const char *const *members,
                      const size_t *widths) {
    char *line = text_of("%s", "");
    for (int i = 0; members[i]; i++) {
        char *cell = cell_at(rows, row, members[i]), *start = line;
        const int padding = members[i + 1] ? (int)(widths[i] + GAP - width_of(cell)) : 0;
        line = text_of("%s%s%*s", start, cell, padding, "");
        free(start);
        free(cell);
    }
    say(stdout, "%s", line);
    free(line);
}

void print_table(const json_t *rows, const char *const *members) {
    size_t columns = 0;
    while (members[columns])
        columns++;
    size_t *widths = need(calloc(columns + 1, sizeof *widths));
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        for (int i = 0; members[i]; i++) {
            char *cell = cell_at(rows, row, members[i]);
            widths[i] = width_of(cell) > widths[i] ? width_of(cell) : widths[i];
            free(cell);
        }
    }
    for (size_t row = 0; row <= json_array_size(rows); row++)
        print_row(rows, row, members, widths);
    free(widths);
}

void print_json(const json_t *value) {
    char *text = need(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY));
    say_json(text);
    free(text);
}
