#pragma once

#include "kernels/base/host.h"
#include "kernels/base/watch.h"

/* Appends; false when memory has run out, or the watch is over. */
bool sm_write_base64(sm_buffer *to, sm_bytes from, const sm_watch *watch);

/* Takes either alphabet, with or without padding and white space. `to` may be `from.data`. Returns
 * the number of bytes written, or -1. */
ptrdiff_t sm_base64_decode(uint8_t *to, sm_bytes from);
