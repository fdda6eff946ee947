#include "kernels/base/base64.h"

#include <pthread.h>
#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

enum { BLANK = 64, PADDING, INVALID };

static uint8_t values[256];

static void fill_values(void) {
    memset(values, INVALID, sizeof values);
    for (int i = 0; i < 64; i++)
        values[(int)alphabet[i]] = (uint8_t)i;
    values['-'] = values['+'];
    values['_'] = values['/'];
    values[' '] = values['\t'] = values['\r'] = values['\n'] = BLANK;
    values['='] = PADDING;
}

static void encode_group(char *to, const uint8_t *from) {
    const uint32_t bits = from[0] << 16 | from[1] << 8 | from[2];
    for (int i = 0; i < 4; i++)
        to[i] = alphabet[bits >> (18 - 6 * i) & 63];
}

static void encode(char *to, sm_bytes from) {
    size_t at = 0;
    for (; at + 3 <= from.size; at += 3, to += 4)
        encode_group(to, from.data + at);
    if (at < from.size) {
        uint8_t last[3] = {0};
        memcpy(last, from.data + at, from.size - at);
        encode_group(to, last);
        memset(to + 1 + from.size - at, '=', 3 - (from.size - at));
    }
}

bool sm_write_base64(sm_buffer *to, sm_bytes from, const sm_cancel_token *cancel) {
    enum { PIECE = 3 << 20 };
    const size_t size = SM_CEIL_DIV(from.size, 3) * 4;
    if (!sm_buffer_reserve(to, to->size + size + SM_KIB)) /* with room for what follows */
        return false;
    for (size_t at = 0; at < from.size; at += PIECE) {
        if (sm_is_cancelled(cancel))
            return false;
        encode((char *)to->data + to->size + at / 3 * 4,
               (sm_bytes){from.data + at, SM_MIN(PIECE, from.size - at)});
    }
    to->size += size;
    return true;
}

ptrdiff_t sm_base64_decode(uint8_t *to, sm_bytes from) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_values);
    const uint8_t *const start = to, *at = from.data, *const end = at + from.size;
    uint32_t bits = 0;
    int count = 0; /* of bits not yet written */
    bool padded = false;
    while (at < end) {
        for (; count == 0 && !padded && end - at >= 4; at += 4) {
            const uint32_t a = values[at[0]], b = values[at[1]];
            const uint32_t c = values[at[2]], d = values[at[3]];
            if ((a | b | c | d) >= BLANK)
                break;
            *to++ = (uint8_t)(a << 2 | b >> 4);
            *to++ = (uint8_t)(b << 4 | c >> 2);
            *to++ = (uint8_t)(c << 6 | d);
        }
        const uint8_t value = at < end ? values[*at++] : BLANK;
        if (value == INVALID || (padded && value < BLANK))
            return -1;
        padded |= value == PADDING;
        if (value >= BLANK)
            continue;
        bits = bits << 6 | value;
        count += 6;
        if (count >= 8) {
            count -= 8;
            *to++ = (uint8_t)(bits >> count);
        }
    }
    return count == 6 ? -1 : to - start;
}
