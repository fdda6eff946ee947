/* Reading and writing the numbers and signatures of file formats. */
#pragma once

#include <string.h>

#include "kernels/base/common.h"

/* Whether the bytes of a string literal lie at `offset`. */
#define sm_has_at(bytes, offset, literal)                                                          \
    ((bytes).size >= (offset) + sizeof(literal) - 1 &&                                             \
     memcmp((bytes).data + (offset), literal, sizeof(literal) - 1) == 0)

static inline sm_bytes sm_skip(sm_bytes bytes, size_t count) {
    return (sm_bytes){bytes.data + count, bytes.size - count};
}

/* Takes a string and its zero off `rest`. It is empty at the end. */
static inline const char *sm_take_string(sm_bytes *rest) {
    const uint8_t *start = rest->data, *end = rest->size ? memchr(start, 0, rest->size) : NULL;
    *rest = end ? sm_skip(*rest, end + 1 - start) : (sm_bytes){0};
    return end ? (const char *)start : "";
}

static inline uint32_t sm_read_number(const uint8_t *from, int size, bool big_endian) {
    uint32_t number = 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | from[big_endian ? i : size - 1 - i];
    return number;
}

/* 0 beyond the end. */
static inline uint32_t sm_number_at(sm_bytes file, size_t at, int size, bool big_endian) {
    return at < file.size && file.size - at >= (size_t)size
               ? sm_read_number(file.data + at, size, big_endian)
               : 0;
}

static inline void sm_write_big32(uint8_t *to, uint32_t number) {
    for (int i = 0; i < 4; i++)
        to[i] = (uint8_t)(number >> (24 - 8 * i));
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "samples are taken to be little-endian");

/* Copies `size` bytes of samples of 1 or 2 bytes, to or from big-endian order. */
static inline void sm_copy_big_endian(uint8_t *restrict to, const uint8_t *restrict from,
                                      size_t size, int sample) {
    if (sample == 1) {
        memcpy(to, from, size);
        return;
    }
    for (size_t i = 0; i < size; i += 2) {
        to[i] = from[i + 1];
        to[i + 1] = from[i];
    }
}
