/* PNG on the GPU. The host reads and writes the chunks around the pixels. */
#pragma once

#include "kernels/codecs/png/stored.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

enum {
    SM_PNG_MARGIN = 512, /* zeros after a stream, which a header at its very end may reach into */
    SM_PNG_LARGEST_STREAM = 256 << 20, /* so that a position in bits fits an int */
    SM_PNG_LARGEST_ROWS = 1 << 30,     /* bytes of them all, so that sums of two fit too */
    SM_ADLER_MODULUS = 65521,
};

/* The pixels of a file that is not interlaced. */
typedef struct {
    sm_png_storage storage;
    sm_bytes staged; /* an sm_png_lookup, the zlib stream after its header, and the margin */
} sm_png_pixels;

/* Queues the decoding into `to`. The staged bytes must last until the next wait. After that, if the
 * word of the lane's mailbox at `declined` has been set, the image holds nonsense. */
void sm_cuda_decode_png(sm_lane *lane, const sm_png_pixels *png, const sm_image *to,
                        uint64_t *declined);

/* The most that this takes from a lane, besides the image. */
size_t sm_png_decoding_scratch(sm_shape shape, size_t file_size);

/* Encodes a u8 or u16 image to IDAT chunks. It waits for the lane, and leaves the bytes in the
 * lane's memory; none if it declines. */
sm_bytes sm_cuda_encode_png(sm_lane *lane, const sm_image *image);

SM_END_C
