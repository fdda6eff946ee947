/* The process's pool of host memory, for bodies, images and replies.
 *
 * The pool is one mapping that is never unmapped, so a request causes no page faults, and that a
 * GPU back end pins once, so the device reads and writes it directly. What doesn't fit comes from
 * malloc: a full pool makes requests slower, never impossible. Blocks arrive dirty. Thread-safe. */
#pragma once

#include "kernels/base/error.h"

SM_BEGIN_C

/* Maps the pool. Until then, and with a size of 0, every block comes from malloc. */
bool sm_host_open(size_t size, sm_error *error);
void sm_host_close(void);

/* The pool's range, for pinning. */
sm_bytes sm_host_range(void);

/* Gives up all but the pool's first `size` bytes, before any block is taken from it. */
void sm_host_shrink(size_t size);

/* From now on a freed block stays as it is, and is never handed out again. */
void sm_host_stop_reuse(void);

/* Aligned to 16 bytes or more; NULL when memory has run out. */
void *sm_host_alloc(size_t size);
void sm_host_free(void *block);

/* Bytes that are owned, from sm_host_alloc. All zero is an empty buffer. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} sm_buffer;

/* Makes room for `capacity` bytes in all, keeping the first `size`. */
bool sm_buffer_reserve(sm_buffer *buffer, size_t capacity);
bool sm_buffer_append(sm_buffer *buffer, const void *data, size_t size);

/* sm_buffer_append for bytes that this thread will not read again. They pass the cache by, which
 * saves fetching the lines that they replace. */
bool sm_buffer_append_uncached(sm_buffer *buffer, const void *data, size_t size);

/* Gives the pool back what lies beyond `size`. */
void sm_buffer_trim(sm_buffer *buffer);
void sm_buffer_free(sm_buffer *buffer);

static inline sm_bytes sm_buffer_bytes(const sm_buffer *buffer) {
    const sm_bytes bytes = {buffer->data, buffer->size};
    return bytes;
}

SM_END_C
