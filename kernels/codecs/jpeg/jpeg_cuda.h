/* Baseline JPEG on the GPU. The host reads and writes the headers. */
#pragma once

#include "kernels/codecs/jpeg/packed_scan.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* Queues the decoding of a packed scan into the upright image `to`. The packed scan must last until
 * the next wait. After that, if the word of the lane's mailbox at `declined` has been set, the
 * image holds nonsense. */
void sm_cuda_decode_jpeg(sm_lane *lane, const sm_jpeg_frame *frame, sm_bytes packed_scan,
                         const sm_jpeg_stream *stream, const sm_image *to, uint64_t *declined);

/* Encodes a u8 or u16 image, as sm_reduced_sample gives it, to the data of a scan in grey or 4:2:0.
 * It waits for the lane, and leaves the bytes in the lane's memory; none if it declines. */
sm_bytes sm_cuda_encode_jpeg(sm_lane *lane, const sm_image *image, const sm_jpeg_scan *scan);

SM_END_C
