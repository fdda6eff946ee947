/* JPEG on the GPU. The host reads and writes the headers. */
#pragma once

#include "kernels/codecs/jpeg/frame.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* Queues the decoding of a scan into the upright image `to`; false if it is declined at once. The
 * scan's bytes must last until the next wait. After that, if the word of the lane's mailbox at
 * `declined` has been set, the image holds nonsense. */
bool sm_cuda_decode_jpeg(sm_lane *lane, const sm_jpeg_scan *scan, const sm_image *to,
                         uint64_t *declined);

/* The same for a progressive file, from what sm_jpeg_make_index has made of it. */
void sm_cuda_decode_progressive_jpeg(sm_lane *lane, sm_bytes indexed, const sm_image *to,
                                     uint64_t *declined);

/* The most that either takes from a lane, besides the image. */
size_t sm_jpeg_decoding_scratch(sm_shape shape, size_t file_size, bool progressive);

/* Encodes a u8 or u16 image, as sm_reduced_sample gives it, to the data of a scan in grey, 4:2:0 or
 * 4:4:4. It waits for the lane, and leaves the bytes in the lane's memory; none if it declines. */
sm_bytes sm_cuda_encode_jpeg(sm_lane *lane, const sm_image *image, const sm_jpeg_scan *scan);

SM_END_C
