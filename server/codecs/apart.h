/* A codec's work in a helper process (sandbox/sandbox.h), which has its own copies of the file and
 * the pixels. That is for two kinds of work: reading the formats whose parsers are not trusted, and
 * large pictures in libraries that cannot be stopped but by killing them. */
#pragma once

#include "server/codecs/codec.h"

/* Whether a helper reads this format's files, from their headers on. */
bool sm_reads_apart(const sm_codec *codec);

/* As the codec's `probe`, `decode` and `encode`. The first may leave its helper in the header, for
 * the second. */
bool sm_probe_apart(sm_bytes file, sm_header *header, const sm_cancel_token *cancel,
                    sm_error *error);
bool sm_decode_apart(sm_bytes file, const sm_header *header, const sm_image *to,
                     const sm_cancel_token *cancel, sm_error *error);
bool sm_encode_apart(const sm_codec *codec, const sm_image *image, const sm_encoding *how,
                     sm_buffer *to, sm_error *error);

/* As a device codec's `prepare`. The bytes may be anything, up to `most`. */
bool sm_prepare_apart(sm_bytes file, const sm_header *header, size_t most, sm_buffer *to,
                      const sm_cancel_token *cancel);

/* Ends the helper that waits in a header, if there is one. */
void sm_dismiss_helper(sm_header *header);
