#include "client/cli/list.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *need(void *allocated) {
    if (allocated)
        return allocated;
    fputs("smalti: out of memory\n", stderr);
    _exit(2);
}

char *text_of(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return need(length < 0 ? NULL : text);
}

bool same(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

pair *list_add(list *to, const char *name, const char *value) {
    if (to->count == to->capacity) {
        to->capacity = 2 * to->capacity + 8;
        to->items = need(reallocarray(to->items, to->capacity, sizeof *to->items));
    }
    to->items[to->count] = (pair){need(strdup(name)), need(strdup(value)), 0};
    return &to->items[to->count++];
}

const char *list_find(const list *in, const char *name) {
    for (size_t i = in->count; i > 0; i--)
        if (same(in->items[i - 1].name, name))
            return in->items[i - 1].value;
    return NULL;
}

void list_clear(list *all) {
    for (size_t i = 0; i < all->count; i++) {
        free(all->items[i].name);
        free(all->items[i].value);
    }
    free(all->items);
    *all = (list){0};
}
