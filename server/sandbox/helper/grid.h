/* A phone's HEIC without libheif's decoding, so that its pixels are the same on both back ends. */
#pragma once

#include "kernels/base/host.h"
#include "kernels/codecs/hevc/grid.h"
#include "server/sandbox/helper/items.h"

/* Fills an empty buffer with an item's tiles, as kernels/codecs/hevc/grid.h has them. False if the
 * item is of another kind, or is not whole; the caller frees the buffer either way. */
bool sm_pack_grid(sm_bytes file, uint32_t item, const sm_framing *framing, sm_buffer *to);

/* libde265, which is loaded at run time as libheif is. */
void sm_load_libde265(void);
bool sm_has_libde265(void);

typedef enum {
    SM_GRID_DECODED,
    SM_GRID_UNUSUAL,
    SM_GRID_DAMAGED,
    SM_GRID_TOO_LARGE
} sm_grid_verdict;

/* Fills `to` with the picture as it is stored. An unusual one is left to libheif. */
sm_grid_verdict sm_decode_grid(sm_bytes packed, const sm_image *to);
