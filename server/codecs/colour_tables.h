/* The tables that convert a picture with an ICC profile to sRGB. Little CMS fills them, with the
 * perceptual intent, and the latest are kept by the profile's SHA-256. Thread-safe. */
#pragma once

#include "kernels/codecs/colour/transform.h"

enum {
    SM_LARGEST_COLOUR_TABLES = 5 << 20, /* bytes, for one kind of picture */
    SM_KEPT_COLOUR_TABLES = 32 << 20,   /* of those that no job is using */
};

/* The transform for a picture of this shape, which must be given back. It is NULL if there is
 * nothing to convert: for a type other than u8 and u16; and for grey or RGB whose profile is
 * missing, damaged, made for another kind of picture, or sRGB to within a level. It is NULL too if
 * `error` is set, for lack of memory or time. Four colours are CMYK. */
const sm_colour_transform *sm_take_colour_transform(sm_shape shape, sm_bytes profile,
                                                    const sm_cancel_token *cancel, sm_error *error);

/* Takes NULL. */
void sm_give_colour_transform(const sm_colour_transform *transform);
