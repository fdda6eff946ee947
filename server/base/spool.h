/* Bytes that may be too many for memory. Past a few MiB they go to a file without a name, so
 * nothing is left behind, however the process ends. */
#pragma once

#include "kernels/base/host.h"

/* Starts as all zero, apart from `folder`. */
typedef struct {
    const char *folder; /* NULL keeps everything in memory */
    sm_buffer memory;
    size_t size;
    bool filed;
    int file;
    uint8_t *map;
} sm_spool;

bool sm_spool_append(sm_spool *spool, const void *data, size_t size, sm_error *error);

/* Moves what is in memory to the file, however little that is. */
bool sm_spool_spill(sm_spool *spool, sm_error *error);

/* Ends the appending, after which sm_spool_bytes has it all. */
bool sm_spool_seal(sm_spool *spool, sm_error *error);
sm_bytes sm_spool_bytes(const sm_spool *spool);

/* Drops what has been read so far from the process's memory. It can still be read again. Takes
 * NULL. */
void sm_spool_forget(const sm_spool *spool);

void sm_spool_clear(sm_spool *spool);

/* Fails with what an errno from writing to the data folder means. */
bool sm_fail_storage(sm_error *error, int number);
