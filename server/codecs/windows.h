/* A large file a window at a time, inflated if it is gzip. libarchive could do that itself, but
 * would not check the checksum. */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "kernels/base/watch.h"
#include "server/base/spool.h"

typedef struct {
    sm_bytes bytes;
    size_t at; /* may be moved, unless it is inflating */
    bool inflating, too_large;

    const sm_spool *source;
    const sm_watch *watch;
    size_t unforgotten, room;
    z_stream stream;
    uint8_t *window;
    bool ended;
} sm_windows;

bool sm_is_gzip(sm_bytes file);

/* Inflates the first bytes, and returns how many there were. */
size_t sm_peek_gzip(sm_bytes file, uint8_t *to, size_t size);

/* `source` holds the bytes, or is NULL. At most `room` are inflated. Close it even if this fails.
 */
bool sm_windows_open(sm_windows *w, sm_bytes bytes, const sm_spool *source, const sm_watch *watch,
                     size_t room);
void sm_windows_close(sm_windows *w);

/* The window lasts until the next, and is empty at the end. False if it can't be inflated, or if
 * the watch is over. */
bool sm_next_window(sm_windows *w, sm_bytes *window);
