/* Writes a zip with libarchive. Its files are stored as they are, since pictures are compressed. */
#pragma once

#include "kernels/base/cancel.h"
#include "kernels/base/host.h"

typedef struct {
    const char *name; /* UTF-8 */
    sm_bytes bytes;
} sm_zip_entry;

/* Appends the archive; false when memory has run out, or the cancel token has fired. */
bool sm_write_zip(sm_buffer *to, const sm_zip_entry *entries, int count,
                  const sm_cancel_token *cancel);
