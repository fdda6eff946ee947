/* Lossy WebP on the GPU. The host writes the chunks around the picture. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

enum { SM_WEBP_MOST_PIXELS = 64 << 20 }; /* so that a count of its symbols fits 32 bits */

/* In the lane's memory. */
typedef struct {
    sm_bytes modes, tokens; /* the two partitions of a VP8 key frame */
    sm_bytes alpha;         /* what an ALPH chunk holds; none if the picture is opaque */
} sm_webp_parts;

/* Encodes a u8 or u16 image at a quality from 1 to 99, and waits for the lane. It declines noise at
 * the highest qualities, and a picture with more modes than the format has room for. */
bool sm_cuda_encode_webp(sm_lane *lane, const sm_image *image, int quality, sm_webp_parts *parts);

/* The most that this takes from a lane. */
size_t sm_webp_encoding_scratch(sm_shape shape);

SM_END_C
