/* PNG on the GPU. The host writes the chunks around the pixels. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* Encodes a u8 or u16 image to IDAT chunks. It waits for the lane, and leaves the bytes in the
 * lane's memory; none if it declines. */
sm_bytes sm_cuda_encode_png(sm_lane *lane, const sm_image *image);

SM_END_C
