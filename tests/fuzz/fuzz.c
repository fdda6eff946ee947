#include "tests/fuzz/fuzz.h"

#include <stdio.h>

uint8_t fuzz_dirt;

/* The linker sends the calls of sm_host_alloc here. */
void *fuzz_alloc(size_t size) __asm__("__wrap_sm_host_alloc");
void *fuzz_real_alloc(size_t size) __asm__("__real_sm_host_alloc");

void *fuzz_alloc(size_t size) {
    void *block = fuzz_real_alloc(size);
    return block ? memset(block, fuzz_dirt, size) : NULL;
}

_Noreturn void fuzz_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void fuzz_check_refusal(const sm_error *error) {
    REQUIRE(error->code > SM_OK && error->code < SM_CODE_COUNT);
    REQUIRE(error->code != SM_INTERNAL && error->code != SM_OUT_OF_MEMORY);
    REQUIRE(error->detail[0] && memchr(error->detail, 0, sizeof error->detail));
}

uint8_t *fuzz_copy(sm_bytes bytes) {
    uint8_t *copy = malloc(SM_MAX(bytes.size, 1));
    REQUIRE(copy);
    return memcpy(copy, bytes.data, bytes.size);
}

char *fuzz_take_line(sm_bytes *rest) {
    const uint8_t *newline = memchr(rest->data, '\n', rest->size);
    const size_t length = newline ? (size_t)(newline - rest->data) : rest->size;
    char *line = strndup((const char *)rest->data, length);
    REQUIRE(line);
    rest->data += length + (newline != NULL);
    rest->size -= length + (newline != NULL);
    return line;
}

bool fuzz_same_pixels(const sm_image *a, const sm_image *b) {
    const int size = sm_row_size(a->shape);
    bool same = size == sm_row_size(b->shape) && a->shape.height == b->shape.height;
    for (int y = 0; same && y < a->shape.height; y++)
        same = memcmp(sm_row(a, y), sm_row(b, y), size) == 0;
    return same;
}
