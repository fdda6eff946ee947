#pragma once

#include "kernels/base/cancel.h"
#include "kernels/base/host.h"

/* Appends; false when memory has run out, or the cancel token has fired. */
bool sm_write_base64(sm_buffer *to, sm_bytes from, const sm_cancel_token *cancel);

/* Takes either alphabet, with or without padding and white space. `to` may be `from.data`. Returns
 * the number of bytes written, or -1. */
ptrdiff_t sm_base64_decode(uint8_t *to, sm_bytes from);
