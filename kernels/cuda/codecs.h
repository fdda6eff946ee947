/* The CUDA back end's entries for sm_device_codecs. */
#pragma once

#include "kernels/codecs.h"

SM_BEGIN_C

void sm_cuda_decode_jpeg(sm_lane *lane, const sm_jpeg_frame *frame, sm_bytes parcel,
                         const sm_jpeg_stream *stream, const sm_image *to, uint64_t *declined);
bool sm_cuda_encode_png(sm_lane *lane, const sm_image *image, size_t spare, sm_buffer *to);
void sm_cuda_reduce(sm_lane *lane, const sm_image *to, const sm_image *from);
bool sm_cuda_encode_jpeg(sm_lane *lane, const sm_image *image, int quality, sm_buffer *to);
bool sm_cuda_has_jpeg_encoder(void);
void sm_cuda_close_jpeg_encoder(sm_lane *lane);

SM_END_C
