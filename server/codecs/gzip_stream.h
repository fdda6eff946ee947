/* A large file a window at a time, inflated if it is gzip. libarchive could do that itself, but
 * would not check the checksum. */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "kernels/base/cancel.h"
#include "server/base/spool.h"

typedef struct {
    sm_bytes bytes;
    size_t at; /* may be moved, unless it is inflating */
    bool inflating, too_large;

    const sm_spool *source;
    const sm_cancel_token *cancel;
    size_t unforgotten, room;
    z_stream stream;
    uint8_t *window;
    bool ended;
} sm_gzip_stream;

bool sm_is_gzip(sm_bytes file);

/* Inflates the first bytes, and returns how many there were. */
size_t sm_peek_gzip(sm_bytes file, uint8_t *to, size_t size);

/* `source` holds the bytes, or is NULL. At most `room` are inflated. Close it even if this fails.
 */
bool sm_gzip_stream_open(sm_gzip_stream *w, sm_bytes bytes, const sm_spool *source,
                         const sm_cancel_token *cancel, size_t room);
void sm_gzip_stream_close(sm_gzip_stream *w);

/* The window lasts until the next, and is empty at the end. False if it can't be inflated, or if
 * the cancel token has fired. */
bool sm_gzip_stream_next(sm_gzip_stream *w, sm_bytes *window);
