/* What the parts of the TIFF codec share. libtiff does the work. */
#pragma once

#include <tiffio.h>

#include "server/codecs/codec.h"
#include "server/codecs/directory.h"

/* A file in memory: `bytes` to read, or `written` to fill. */
typedef struct {
    sm_bytes bytes;
    sm_buffer *written;
    size_t at;
} sm_tiff_file;

TIFF *sm_tiff_open(sm_tiff_file *file, const char *mode);

/* The first thing that libtiff has found wrong on this thread since a file was opened, or "". */
const char *sm_tiff_complaint(void);
void sm_tiff_forgive(void);

/* Until the next forgiving, every warning is a complaint. */
void sm_tiff_heed_warnings(void);

/* Page 0, and any past the end, is the first picture that is no preview or mask. Camera raw is
 * refused. */
bool sm_tiff_find_page(sm_bytes file, int index, sm_directory *found, sm_error *error);

bool sm_tiff_probe(sm_bytes file, sm_header *header, sm_error *error);
bool sm_tiff_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                    const sm_cancel_token *cancel, sm_error *error);
