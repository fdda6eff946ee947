/* Reads the files in a tar, tar.gz or zip archive into memory, one at a time, with libarchive.
 * Their names are only ever text. */
#pragma once

#include "kernels/base/cancel.h"
#include "server/base/spool.h"

typedef struct {
    size_t max_file;               /* a larger one is passed on with a problem */
    size_t room;                   /* bytes that may still be unpacked; it counts down */
    const sm_spool *source;        /* that holds the archive, or NULL */
    const sm_cancel_token *cancel; /* or NULL */

    double fraction; /* of the current archive that has been read */

    /* Hears of a file before memory is taken for it. May be NULL. */
    bool (*expect)(void *context, size_t size);

    /* Takes a file's bytes, or why it has none. It may keep the buffer by zeroing it. */
    bool (*visit)(void *context, const char *name, sm_buffer *file, const char *problem,
                  sm_error *error);
    void *context;
} sm_unpacking;

extern const char sm_too_large_a_file[]; /* that problem */

bool sm_is_archive(sm_bytes file);

/* Fails if the archive is damaged or too large, if none of its files can be read, if the cancel
 * token has fired, or if `visit` fails. */
bool sm_unpack(sm_bytes archive, sm_unpacking *how, sm_error *error);
