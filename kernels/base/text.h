/* Users' text, and JSON that is written without a tree. */
#pragma once

#include "kernels/base/host.h"

SM_BEGIN_C

struct json_t;

/* Copies text as UTF-8, reading it as Latin-1 if it is not that already. `to` needs room for twice
 * its length, and a zero. */
void sm_copy_as_utf8(char *to, const char *from);
bool sm_is_utf8(const char *text);

/* Drops what is left of characters that were cut in two. Text in which no character of several
 * bytes is whole may be Latin-1, and stays. */
void sm_mend_utf8(char *text);

/* The code of the first control character in UTF-8 text, or 0. The separators of lines and
 * paragraphs count, and so do the codes that override or isolate the direction of writing. */
int sm_find_control(const char *text);

/* The ending of a regular noun that follows this number. */
static inline const char *sm_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* Two lower-case digits for each byte, and a zero. */
void sm_spell_hex(char *to, sm_bytes bytes);

/* A moment of sm_wall_clock as in RFC 3339. */
typedef struct {
    char text[32];
} sm_date;
sm_date sm_date_of(int64_t milliseconds);

/* These append, and are false when memory has run out. */
bool sm_write_text(sm_buffer *to, const char *text);
bool sm_write_integer(sm_buffer *to, int64_t number);
bool sm_write_fixed(sm_buffer *to, double number, int decimals); /* up to 7 of them */

/* Compact JSON that is all ASCII. The text must be UTF-8. */
bool sm_write_json(sm_buffer *to, const struct json_t *value);
bool sm_write_string(sm_buffer *to, const char *text);

SM_END_C
