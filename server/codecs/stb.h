/* stb_image, fenced in. It is given only the formats that no other library here reads. Its memory
 * starts as zeros, and it is stopped the moment that it wants more of a file than there is, where
 * it would otherwise make pixels up or loop. */
#pragma once

#include "server/codecs/codec.h"

bool sm_stb_probe(sm_bytes file, sm_header *header, sm_error *error);

/* Into u8 or f32 and any channels. */
bool sm_stb_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error);
