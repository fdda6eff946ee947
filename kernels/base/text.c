#include "kernels/base/text.h"

#include <jansson.h>
#include <string.h>

bool sm_is_utf8(const char *text) {
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

void sm_copy_as_utf8(char *to, const char *from) {
    const bool widen = !sm_is_utf8(from);
    for (const unsigned char *c = (const unsigned char *)from; *c; c++) {
        if (widen && *c >= 0x80)
            *to++ = (char)(0xc0 | *c >> 6);
        *to++ = (char)(widen && *c >= 0x80 ? 0x80 | (*c & 0x3f) : *c);
    }
    *to = '\0';
}

bool sm_write_text(sm_buffer *to, const char *text) {
    return sm_buffer_append(to, text, strlen(text));
}

bool sm_write_integer(sm_buffer *to, int64_t number) {
    char digits[24], *first = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        *--first = (char)('0' + rest % 10);
    } while (rest /= 10);
    if (number < 0)
        *--first = '-';
    return sm_buffer_append(to, first, digits + sizeof digits - first);
}

static int append(const char *text, size_t size, void *buffer) {
    return sm_buffer_append(buffer, text, size) ? 0 : -1;
}

bool sm_write_json(sm_buffer *to, const json_t *value) {
    const size_t flags =
        JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    return value && json_dump_callback(value, append, to, flags) == 0;
}

bool sm_write_string(sm_buffer *to, const char *text) {
    json_t *string = json_string(text);
    const bool ok = sm_write_json(to, string);
    json_decref(string);
    return ok;
}
