/* The CUDA back end's entries for sm_device_codecs. */
#pragma once

#include "kernels/codecs/codecs.h"

SM_BEGIN_C

void sm_cuda_decode_jpeg(sm_lane *lane, const sm_jpeg_frame *frame, sm_bytes packed_scan,
                         const sm_jpeg_stream *stream, const sm_image *to, uint64_t *declined);
sm_bytes sm_cuda_encode_png(sm_lane *lane, const sm_image *image);
sm_bytes sm_cuda_encode_jpeg(sm_lane *lane, const sm_image *image, const sm_jpeg_scan *scan);

SM_END_C
