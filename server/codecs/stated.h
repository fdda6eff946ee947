/* What a file states of its colour and resolution. Many formats have several ways to do so. The
 * first statement that makes sense stands, so a probe makes them in their order of precedence. */
#pragma once

#include "server/codecs/codec.h"
#include "server/codecs/colour.h"

/* In inches. */
#define SM_INCH 1.0
#define SM_CENTIMETRE (1 / 2.54)
#define SM_METRE (100 / 2.54)

/* `x` and `y` are pixels per `unit`, as the picture is stored. */
void sm_state_resolution(sm_header *header, double x, double y, double unit);

static inline bool sm_knows_colour(const sm_header *header) {
    return header->is_srgb || header->profile.size;
}

/* Gives a header that has its shape, and no profile yet, one for that space; or none for sRGB. */
void sm_state_colour(sm_header *header, const sm_colour_space *space);

/* The same, by the codes of ITU-T H.273. Those that it doesn't know state nothing. */
void sm_state_code_points(sm_header *header, unsigned primaries, unsigned transfer);

void sm_set_gamma(sm_colour_space *space, double gamma);
