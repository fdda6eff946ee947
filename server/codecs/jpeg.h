/* What the parts of the JPEG codec share. libjpeg-turbo does the work. */
#pragma once

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include "kernels/codecs/jpeg/frame.h"
#include "server/codecs/codec.h"

enum { SM_JFIF_INCH = 1, SM_JFIF_CENTIMETRE };

/* libjpeg reports a failure by a jump to `escape`, with `error` filled in. */
typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    sm_error *error;
    const sm_cancel_token *cancel; /* NULL at first */
} sm_jpeg_trap;

/* Returns the value for a libjpeg object's `err`. The caller then calls setjmp on `escape`. */
struct jpeg_error_mgr *sm_jpeg_set_trap(sm_jpeg_trap *trap, sm_error *error);

/* Fails with the error that the trap holds by now. */
_Noreturn void sm_jpeg_escape(j_common_ptr object);

/* Fails if the trap's cancel token has fired. */
void sm_jpeg_check_cancel(j_common_ptr object);

/* Reads a file's header and hands it to `use`, from which libjpeg may jump out. */
bool sm_jpeg_with_header(sm_bytes file, void (*use)(j_decompress_ptr jpeg, void *context),
                         void *context, sm_error *error);

/* False for a lossless file, which libjpeg-turbo 3 reads, but only at its full size. */
bool sm_jpeg_shrinks(j_decompress_ptr jpeg);

/* Whether it is Huffman-coded, in one scan or progressively, as grey or as YCbCr 4:4:4, 4:2:2,
 * 4:2:0 or 4:4:0. */
bool sm_jpeg_is_plain(j_decompress_ptr jpeg);

/* False unless the file is plain, and baseline. The scan borrows from it, and is upright. */
bool sm_jpeg_read_scan(sm_bytes file, sm_jpeg_scan *scan);

/* The same, turned and shrunk as the header says. False too if that leaves it too narrow. */
bool sm_jpeg_read_scan_as_planned(sm_bytes file, const sm_header *header, sm_jpeg_scan *scan);

/* What libjpeg has read of a plain, progressive file by its first scan. */
typedef struct {
    sm_jpeg_frame frame;
    int ids[SM_JPEG_COMPONENTS];
    const uint8_t *data;
} sm_jpeg_first_scan;

/* False unless the scans are complete, and their headers regular. They borrow from the file. */
bool sm_jpeg_read_script(sm_bytes file, const sm_jpeg_first_scan *first, sm_jpeg_script *script,
                         const sm_cancel_token *cancel);

/* A plain, progressive file's index (progressive.h), turned and shrunk as the header says. */
bool sm_jpeg_index_as_planned(sm_bytes file, const sm_header *header, sm_buffer *to,
                              const sm_cancel_token *cancel);

/* Writes all that comes before a scan's data, and describes the scan that must follow. */
bool sm_jpeg_write_head(sm_shape shape, const sm_encoding *how, sm_jpeg_scan *scan, sm_buffer *to);

bool sm_jpeg_probe(sm_bytes file, sm_header *header, sm_error *error);
bool sm_jpeg_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                    const sm_cancel_token *cancel, sm_error *error);

extern const sm_device_codec sm_jpeg_on_cuda;
