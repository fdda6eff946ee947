/* What the fuzz targets share. A target aborts when an invariant is broken. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "kernels/base/host.h"
#include "kernels/runtime/image.h"

enum { FUZZ_MAX_PIXELS = 1 << 14 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Fills each new block of sm_host_alloc. No result may depend on it. */
extern uint8_t fuzz_dirt;

/* Requires an error that says something, and that blames the input rather than the server. */
void fuzz_check_refusal(const sm_error *error);

/* A block from malloc with no byte to spare, so that the sanitizer sees a stray read. */
uint8_t *fuzz_copy(sm_bytes bytes);

/* Moves past a line, and returns it as a string from malloc. */
char *fuzz_take_line(sm_bytes *rest);

/* Padding aside. */
bool fuzz_same_pixels(const sm_image *a, const sm_image *b);
