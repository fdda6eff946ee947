/* Memory and lists. The command has nothing to fall back on, so it exits when memory runs out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Returns its argument, or exits if that is NULL. */
void *need(void *allocated) __attribute__((returns_nonnull));

/* A new string, which the caller frees. */
char *text_of(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));

bool same(const char *a, const char *b);

/* A parameter and its value, or a file's name and its path. */
typedef struct {
    char *name, *value;
    uint64_t size; /* of a file */
} pair;

/* It owns its strings. Zeroed, it is empty. */
typedef struct {
    pair *items;
    size_t count, capacity;
} list;

/* Copies both strings. The result lasts until the next addition. */
pair *list_add(list *to, const char *name, const char *value);

/* The last value of that name, or NULL. */
const char *list_find(const list *in, const char *name);

void list_clear(list *all);
