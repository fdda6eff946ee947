/* A codec's work in a process of its own, which is killed once the cancel token has fired. This is
 * for large pictures in libraries that run long without a call back, and allocate as they go. The
 * process is this program again, and has its own copies of the file and the pixels. */
#pragma once

#include "server/codecs/codec.h"

/* As the codec's `decode` and `encode`. */
bool sm_decode_apart(const sm_codec *codec, sm_bytes file, const sm_image *to,
                     const sm_cancel_token *cancel, sm_error *error);
bool sm_encode_apart(const sm_codec *codec, const sm_image *image, const sm_encoding *how,
                     sm_buffer *to, sm_error *error);
