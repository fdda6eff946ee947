/* The device's JPEG decoder with its threads' code run in plain loops, on blocks of exactly their
 * size. That is quick enough for thousands of files under ASan. */
#pragma once

#include "server/codecs/codec.h"

/* Decodes a plain JPEG into the upright `to`; false if the decoder declines it. */
bool jpeg_decode_in_loops(sm_bytes file, const sm_header *header, const sm_image *to);
