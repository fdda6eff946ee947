/* Strings and buffers. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/internal.h"

bool smalti__append(smalti__text *text, const void *data, size_t size) {
    if (size >= SIZE_MAX / 2 - text->size)
        return false;
    if (!text->data || text->size + size >= text->capacity) {
        const size_t needed = text->size + size + 1, capacity = needed + needed / 2;
        char *larger = realloc(text->data, capacity);
        if (!larger)
            return false;
        text->data = larger;
        text->capacity = capacity;
    }
    memcpy(text->data + text->size, data, size);
    text->size += size;
    text->data[text->size] = '\0';
    return true;
}

bool smalti__append_string(smalti__text *text, const char *string) {
    return smalti__append(text, string, strlen(string));
}

bool smalti__append_escaped(smalti__text *text, const char *string) {
    static const char hex[] = "0123456789ABCDEF";
    static const char plain[] = "0123456789abcdefghijklmnopqrstuvwxyz"
                                "ABCDEFGHIJKLMNOPQRSTUVWXYZ-._~";
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        const char escape[] = {'%', hex[*c >> 4], hex[*c & 15]};
        if (!(strchr(plain, *c) ? smalti__append(text, c, 1) : smalti__append(text, escape, 3)))
            return false;
    }
    return true;
}

bool smalti__replace(char **slot, const char *string) {
    char *copy = string ? strdup(string) : NULL;
    free(*slot);
    *slot = copy;
    return copy || !string;
}
