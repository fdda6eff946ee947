/* Finds one value in JSON text, which spares the library's users a second dependency. It does not
 * validate: on malformed text it finds something or nothing, and never passes the zero byte. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/internal.h"

enum { REPLACEMENT = 0xfffd };

static const char *skip_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

/* The skip functions return what follows, or NULL if the text ends first. */
static const char *skip_string(const char *at) {
    for (at++; *at != '"'; at++) {
        at += *at == '\\';
        if (!*at)
            return NULL;
    }
    return at + 1;
}

static const char *skip_nest(const char *at) {
    size_t depth = 0;
    do {
        at += strcspn(at, "\"{}[]");
        if (!*at)
            return NULL;
        if (*at == '"')
            at = skip_string(at);
        else
            depth = strchr("{[", *at++) ? depth + 1 : depth - 1;
    } while (at && depth > 0);
    return at;
}

static const char *skip_value(const char *at) {
    if (*at == '"')
        return skip_string(at);
    if (*at == '{' || *at == '[')
        return skip_nest(at);
    const size_t length = strcspn(at, ",]} \t\r\n");
    return length > 0 ? at + length : NULL;
}

const char *smalti__json_next(const char *at) {
    at = skip_value(at);
    at = at ? skip_space(at) : NULL;
    return at && *at == ',' ? skip_space(at + 1) : NULL;
}

const char *smalti__json_member(const char *at, smalti__span *name) {
    const char *start = at ? skip_space(at) : NULL;
    const char *end = start && *start == '"' ? skip_string(start) : NULL;
    const char *colon = end ? skip_space(end) : NULL;
    *name = (smalti__span){start, end};
    return colon && *colon == ':' ? skip_space(colon + 1) : NULL;
}

/* Names are compared as they are written; the API's own need no escapes. */
static const char *find_member(const char *object, const char *name, size_t length) {
    smalti__span key;
    for (const char *at = object + 1; (at = smalti__json_member(at, &key));
         at = smalti__json_next(at))
        if ((size_t)(key.end - key.start) == length + 2 && memcmp(key.start + 1, name, length) == 0)
            return at;
    return NULL;
}

static const char *find_element(const char *array, const char *digits, size_t length) {
    if (length == 0 || strspn(digits, "0123456789") != length)
        return NULL;
    const char *at = skip_space(array + 1);
    for (unsigned long index = strtoul(digits, NULL, 10); at && index > 0; index--)
        at = smalti__json_next(at);
    return at;
}

bool smalti__json_find(const char *json, const char *path, smalti__span *value) {
    const char *at = skip_space(json);
    while (at && *path) {
        const size_t length = strcspn(path, ".");
        at = *at == '{'   ? find_member(at, path, length)
             : *at == '[' ? find_element(at, path, length)
                          : NULL;
        path += length + (path[length] == '.');
    }
    *value = (smalti__span){at, at ? skip_value(at) : NULL};
    return value->end;
}

/* Returns the number in a \uXXXX at `at`, or -1. */
static long read_unit(const char *at) {
    char digits[5] = "";
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return -1;
    return strtol(memcpy(digits, at + 2, 4), NULL, 16);
}

/* Moves past one \uXXXX, or past a pair of surrogates. */
static long take_code_point(const char **at) {
    const long first = read_unit(*at);
    *at += 6;
    const long second = first >> 10 == 0x36 ? read_unit(*at) : -1;
    if (second >= 0 && second >> 10 == 0x37) {
        *at += 6;
        return 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff));
    }
    return first == 0 || first >> 11 == 0x1b ? REPLACEMENT : first;
}

static char *put_utf8(char *to, long point) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(leads[more] | point >> 6 * more);
    for (int i = more - 1; i >= 0; i--)
        *to++ = (char)(0x80 | (point >> 6 * i & 0x3f));
    return to;
}

void smalti__json_text(smalti__span value, char *text) {
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    const bool quoted = *value.start == '"';
    for (const char *at = value.start + quoted; at < value.end - quoted;) {
        if (!quoted || *at != '\\') {
            *text++ = *at++;
        } else if (read_unit(at) >= 0) {
            text = put_utf8(text, take_code_point(&at));
        } else {
            const char *letter = strchr(letters, at[1]);
            *text++ = *(letter ? &meanings[letter - letters] : &at[1]);
            at += 2;
        }
    }
    *text = '\0';
}
