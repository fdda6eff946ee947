#include "kernels/base/text.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

bool sm_is_utf8(const char *text) {
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

/* The bytes of the character of several that begins here, or 0. */
static size_t long_character(const char *text) {
    char own[5] = "";
    const unsigned char lead = *text;
    strncpy(own, text, lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2);
    return lead >= 0x80 && sm_is_utf8(own) ? strlen(own) : 0;
}

void sm_mend_utf8(char *text) {
    const char *from = text;
    while (*from && !long_character(from))
        from++;
    if (!*from)
        return;
    for (from = text; *from;) {
        const size_t size = (unsigned char)*from < 0x80 ? 1 : long_character(from);
        text = (char *)memmove(text, from, size) + size;
        from += SM_MAX(size, 1);
    }
    *text = '\0';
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

int sm_find_control(const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        const int code = *c < 0x80            ? *c
                         : *c == 0xc2         ? c[1]
                         : *c == 0xe2 && c[1] ? 0x2000 | (c[1] & 0x3f) << 6 | (c[2] & 0x3f)
                                              : ' '; /* no control begins with another byte */
        if (code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
            (code >= 0x2066 && code <= 0x2069))
            return code;
    }
    return 0;
}

void sm_spell_hex(char *to, sm_bytes bytes) {
    for (size_t i = 0; i < 2 * bytes.size; i++)
        to[i] = "0123456789abcdef"[bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    to[2 * bytes.size] = '\0';
}

sm_date sm_date_of(int64_t milliseconds) {
    const time_t seconds = milliseconds / 1000;
    struct tm parts = {0};
    sm_date date;
    gmtime_r(&seconds, &parts);
    const size_t length = strftime(date.text, sizeof date.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(date.text + length, sizeof date.text - length, ".%03dZ", (int)(milliseconds % 1000));
    return date;
}

bool sm_write_text(sm_buffer *to, const char *text) {
    return sm_buffer_append(to, text, strlen(text));
}

/* `number` in units of the last of its decimals. Zeros at the end are left out. */
static bool write_decimal(sm_buffer *to, int64_t number, int decimals) {
    char digits[32], *first = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    for (; decimals > 1 && rest % 10 == 0; decimals--)
        rest /= 10;
    do {
        *--first = (char)('0' + rest % 10);
        if (--decimals == 0)
            *--first = '.';
    } while ((rest /= 10) || decimals >= 0);
    if (number < 0)
        *--first = '-';
    return sm_buffer_append(to, first, digits + sizeof digits - first);
}

bool sm_write_integer(sm_buffer *to, int64_t number) {
    return write_decimal(to, number, 0);
}

bool sm_write_fixed(sm_buffer *to, double number, int decimals) {
    static const double scales[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};
    return write_decimal(to, llrint(number * scales[decimals]), decimals);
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
    const char *plain = text;
    while (*plain >= ' ' && *plain <= '~' && *plain != '"' && *plain != '\\')
        plain++;
    if (!*plain)
        return sm_write_text(to, "\"") && sm_write_text(to, text) && sm_write_text(to, "\"");
    json_t *string = json_string(text);
    const bool ok = sm_write_json(to, string);
    json_decref(string);
    return ok;
}
