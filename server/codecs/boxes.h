/* The boxes of ISO's base media format, in which HEIC, AVIF and JPEG XL files come. */
#pragma once

#include "kernels/base/common.h"

/* Takes boxes off `rest` up to the first of this type, and gives its contents, as far as the file
 * has them. With none, `data` is NULL. */
sm_bytes sm_take_box(sm_bytes *rest, const char *type);

static inline sm_bytes sm_find_box(sm_bytes boxes, const char *type) {
    return sm_take_box(&boxes, type);
}

/* Whether a file begins by naming this brand, as its main one or a compatible one. */
bool sm_has_brand(sm_bytes file, const char *brand);
