/* Writes a zip in memory with libarchive. Its files are stored as they are, since pictures are
 * compressed. A call fails when memory has run out, or the cancel token has fired. */
#pragma once

#include "kernels/base/cancel.h"
#include "kernels/base/host.h"

enum {
    SM_ZIP_HEADERS = 1024
}; /* the most that a file adds to its bytes, and the end to them all */

typedef struct sm_zip sm_zip;

/* It has room for `size` bytes before it must grow. NULL is a failure. */
sm_zip *sm_zip_open(size_t size);

/* The name is UTF-8. */
bool sm_zip_add(sm_zip *zip, const char *name, sm_bytes file, const sm_cancel_token *cancel);

/* Its bytes so far, with the most that its index of those files will take. */
size_t sm_zip_size(const sm_zip *zip);

/* Ends the archive, and moves it to `to`. */
bool sm_zip_finish(sm_zip *zip, sm_buffer *to);

/* Takes NULL. */
void sm_zip_close(sm_zip *zip);
