#pragma once

#include "kernels/base/common.h"

static inline size_t sm_base64_size(size_t bytes) {
    return 4 * SM_CEIL_DIV(bytes, 3);
}

/* Writes sm_base64_size characters. */
void sm_base64_encode(char *to, sm_bytes from);

/* Takes either alphabet, with or without padding and white space. `to` may be `from.data`. Returns
 * the number of bytes written, or -1. */
ptrdiff_t sm_base64_decode(uint8_t *to, sm_bytes from);
