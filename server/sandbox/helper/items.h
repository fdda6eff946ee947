/* What libheif does not tell of the items in a HEIC or AVIF file, read from its boxes. */
#pragma once

#include "kernels/runtime/orientation.h"

bool sm_item_is(sm_bytes file, uint32_t item, const char *type);

/* Its bytes, if they lie whole and in one piece in the file; or none. */
sm_bytes sm_item_data(sm_bytes file, uint32_t item);

/* The contents of an item's first property of this type that begin with `prefix`; or none. */
sm_bytes sm_find_property(sm_bytes file, uint32_t item, const char *type, const char *prefix);

typedef struct {
    sm_bytes ids;
    int count, id_size;
} sm_item_list;

/* The pictures from which an item is derived, such as a grid's tiles. */
sm_item_list sm_parts_of(sm_bytes file, uint32_t item);
uint32_t sm_item_at(sm_item_list list, int index);

/* Whether another picture is derived from it. Some writers leave a grid's tiles unhidden. */
bool sm_is_part(sm_bytes file, uint32_t item);

/* Whether no coded picture in the file has colour. Older libheifs tell only by decoding it. */
bool sm_has_only_greys(sm_bytes file);

/* Whether an item is cropped, turned or mirrored. */
bool sm_has_transforms(sm_bytes file, uint32_t item);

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
