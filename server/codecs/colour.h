/* Conversion to sRGB by an ICC profile, with Little CMS. Each is left unfinished once its cancel
 * token has fired. */
#pragma once

#include "kernels/base/cancel.h"
#include "kernels/base/host.h"
#include "kernels/runtime/image.h"

typedef struct {
    double x, y;
} sm_chromaticity;

typedef struct {
    sm_chromaticity white, red, green, blue;
} sm_primaries;

/* From a sample to light, both between 0 and 1: sample / slope below the knee, and above it
 * ((sample + offset) / (1 + offset)) ^ gamma. Or, with a count, evenly spaced entries. */
typedef struct {
    double gamma, offset, slope, knee;
    const uint16_t *table;
    int count;
} sm_curve;

typedef struct {
    sm_primaries primaries;
    sm_curve curves[3];
} sm_colour_space;

/* clang-format off */
#define SM_D65 {0.3127, 0.3290}
#define SM_SRGB_CURVE {2.4, 0.055, 12.92, 0.04045, NULL, 0}
/* clang-format on */

extern const sm_colour_space sm_srgb;

/* The same space always gives the same bytes, and one that makes no sense gives none. */
void sm_make_profile(const sm_colour_space *space, bool grey, sm_buffer *to);

/* False for no profile, for one that is sRGB to within a level, and for one that is damaged or
 * describes another kind of picture. */
bool sm_differs_from_srgb(sm_shape shape, sm_bytes profile);

/* Converts in place. Where the above is false, it changes nothing. */
void sm_convert_to_srgb(const sm_image *image, sm_bytes profile, const sm_cancel_token *cancel);

/* Fills an RGB image from a CMYK one of the same type, u8 or u16, in which no ink is 0 or, if it is
 * `inverted`, the peak. Without a profile that works, each ink takes its share of the light. Both
 * or neither have alpha, which is never inverted. */
void sm_inks_to_srgb(const sm_image *to, const sm_image *inks, bool inverted, sm_bytes profile,
                     const sm_cancel_token *cancel);

/* The same from CIELAB, whose a and b are `is_signed` or have their zero halfway. */
bool sm_lab_to_srgb(const sm_image *to, const sm_image *lab, bool is_signed,
                    const sm_cancel_token *cancel);
