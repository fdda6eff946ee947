/* Colour spaces, and conversion to sRGB on the host, which is left unfinished once its cancel token
 * has fired. */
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

/* The name that a profile gives itself, in printable ASCII; empty if it has none. */
void sm_describe_profile(sm_bytes profile, char *to, size_t size);

/* Converts grey or RGB in place, where its profile asks for that; or fills an RGB image from a CMYK
 * one, in which no ink is 0 or, if it is `inverted`, the peak. Both or neither have alpha. */
bool sm_convert_to_srgb(const sm_image *to, const sm_image *from, bool inverted, sm_bytes profile,
                        const sm_cancel_token *cancel, sm_error *error);

/* Fills an RGB image from a CIELAB one, whose a and b are `is_signed` or have their zero halfway.
 */
bool sm_lab_to_srgb(const sm_image *to, const sm_image *lab, bool is_signed,
                    const sm_cancel_token *cancel);
