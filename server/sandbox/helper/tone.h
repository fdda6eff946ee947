/* Brings a picture of high dynamic range down to what an ordinary screen shows. */
#pragma once

#include "kernels/runtime/image.h"

enum { SM_SRGB_TRANSFER = 13, SM_PQ = 16, SM_HLG = 18 }; /* in ITU-T H.273 */

static inline bool sm_is_hdr(int transfer) {
    return transfer == SM_PQ || transfer == SM_HLG;
}

/* For u8 or u16, in place. The primaries stay, and the curve becomes sRGB's. */
void sm_map_tones(const sm_image *image, int transfer);
