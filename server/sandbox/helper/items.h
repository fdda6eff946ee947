/* What libheif does not tell of the items in a HEIC or AVIF file, read from its boxes. */
#pragma once

#include "kernels/runtime/orientation.h"

/* Whether another picture is derived from it. Some writers leave a grid's tiles unhidden. */
bool sm_is_part(sm_bytes file, uint32_t item);

/* Whether no coded picture in the file has colour. Older libheifs tell only by decoding it. */
bool sm_has_only_greys(sm_bytes file);

/* Takes the crops, turns and mirrorings off the pictures of a copy of a file. With them, libheif
 * loses alpha that lacks its picture's turn, as libavif's does, tints an edge of an odd size, and
 * in older versions cannot mirror deep samples. */
void sm_hide_transforms(uint8_t *copy, size_t size);

/* The part of a coded picture that is shown, before it is turned upright. */
typedef struct {
    int left, top, width, height, orientation;
} sm_framing;

/* What the transforms make of an item of this size. False if they leave nothing. */
bool sm_read_framing(sm_bytes file, uint32_t item, int width, int height, sm_framing *framing);
