/* The server's JSON, shown to a person. */
#pragma once

#include <jansson.h>

/* A string member, or "". It belongs to the object. */
const char *string_at(const json_t *object, const char *key);

/* The entry of an array that has this `name`, or NULL. It belongs to the array. */
json_t *entry_named(const json_t *array, const char *name);

/* A string's text, a number, or "-" for nothing. The caller frees it. */
char *text_of_value(const json_t *value);

/* A new string. A file's name may not be UTF-8, and is then escaped. */
json_t *json_of_text(const char *text);

/* Prints objects as rows, under the names of `members`, which end with NULL. */
void print_table(const json_t *rows, const char *const *members);

void print_json(const json_t *value);
