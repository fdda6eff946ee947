/* The host's part of decoding on the device: everything that the kernels read, in one block. */
#pragma once

#include "kernels/codecs/jpeg/huffman.h"

SM_BEGIN_C

enum {
    SM_JPEG_PIECE = 64,          /* bytes */
    SM_JPEG_LARGEST = 256 << 20, /* so that a position in bits fits an int */
};

/* Builds the lookup tables, drops the stuffing and the markers, and cuts the pieces. False for a
 * scan that is irregular in any way, or if memory has run out. The caller frees `packed_scan`. */
bool sm_jpeg_pack(const sm_jpeg_scan *scan, sm_buffer *packed_scan, sm_jpeg_stream *stream);

/* The most that decoding a file of `size` bytes takes from a lane, besides the image. */
size_t sm_jpeg_scratch(sm_shape shape, size_t size);

SM_END_C
