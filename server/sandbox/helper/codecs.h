/* The codecs that only the helper has, as the members of sm_codec. They need no cancel token, since
 * the helper is killed. */
#pragma once

#include "server/codecs/codec.h"

/* How many threads a library may use. */
extern int sm_helper_threads;

__typeof__(*sm_png.probe) sm_heif_probe, sm_jxl_probe;
__typeof__(*sm_png.decode) sm_heif_decode, sm_jxl_decode;
__typeof__(*sm_png.encode) sm_avif_encode;

/* Packs the grid of a HEIC that is plain. */
bool sm_heif_prepare(sm_bytes file, const sm_header *header, sm_buffer *to, sm_error *error);
