/* Tiles, as a mosaic sees them. Where they are kept is the caller's business. */
#pragma once

#include "kernels/base/cancel.h"
#include "kernels/runtime/image.h"
#include "kernels/runtime/param.h"
#include "kernels/runtime/stored_set.h"

SM_BEGIN_C

enum {
    SM_MAX_CUTS = 8,
    SM_MAX_TILE_SIZE = 1024,
    SM_TILE_PATCHES = 204, /* 1 + 4 + ... + 64 */
    SM_TILES_AT_ONCE = 15,
    SM_TILE_NAME = 512, /* bytes, with the zero */
};

typedef struct {
    int width, height;
} sm_extent;

typedef struct {
    int x, y, width, height;
} sm_rectangle;

typedef struct {
    int64_t id;
    const char *name; /* UTF-8 */
    sm_extent size;
    const uint8_t *patches; /* RGB means, row by row, for 1 cut, then for 2, and so on */
    const uint8_t *pixels;  /* RGB, without padding */
} sm_tile;

/* A view of a stored set of tiles. */
typedef struct sm_tiles sm_tiles;
struct sm_tiles {
    sm_stored_set set;

    /* Visits exactly `set.count` tiles or fails: in the order of their ids, and without pixels. It
     * stops if a visit sets the error. */
    bool (*each)(sm_tiles *tiles, void (*visit)(void *context, const sm_tile *tile), void *context,
                 sm_error *error);

    /* What the tile points to lasts until the next call. */
    bool (*read)(sm_tiles *tiles, int64_t id, sm_tile *tile, sm_error *error);

    /* Visits the tiles of the first `count` ids, which rise, with their pixels. The rest are 0. */
    bool (*read_some)(sm_tiles *tiles, const int64_t ids[SM_TILES_AT_ONCE], int count,
                      void (*visit)(void *context, const sm_tile *tile), void *context,
                      sm_error *error);
};

extern const sm_set_kind sm_tile_kind;

/* Where those for this many cuts begin in a tile's `patches`. */
static inline int sm_patches_offset(int cuts) {
    return (cuts - 1) * cuts * (2 * cuts - 1) / 2;
}

/* The value of a parameter that is a size; all zero if it has none. */
static inline sm_extent sm_stated_extent(const sm_value *value) {
    const sm_extent size = {(int)value->numbers[0], (int)value->numbers[1]};
    return size;
}

SM_SHARED bool sm_same_extent(sm_extent a, sm_extent b) {
    return a.width == b.width && a.height == b.height;
}

SM_SHARED size_t sm_rgb_size(sm_extent size) {
    return 3 * (size_t)size.width * size.height;
}

/* Its rows are not aligned, as an operation's must be. */
SM_SHARED sm_image sm_tile_image(const uint8_t *pixels, sm_extent size) {
    const sm_image image = {
        {size.width, size.height, 3, SM_U8, false}, 3 * (size_t)size.width, (uint8_t *)pixels};
    return image;
}

/* The largest part in the middle of something that has these proportions. */
sm_rectangle sm_central_part(sm_extent whole, sm_extent proportions);

/* It shares the image's pixels, so its rows are not aligned either. */
sm_image sm_part_of(const sm_image *image, sm_rectangle part);

/* Scales a u8 or u16 picture to `size`. It leaves rows unwritten once the cancel token has fired.
 */
void sm_tile_pixels(uint8_t *pixels, sm_extent size, const sm_image *picture,
                    const sm_cancel_token *cancel);
void sm_tile_patches(uint8_t patches[3 * SM_TILE_PATCHES], const uint8_t *pixels, sm_extent size);

/* The patches of the part of a tile that a cell of this size shows. For a tile of other proportions
 * they are worked out from its finest ones, so that no pixels need be read. */
void sm_patches_in_cell(uint8_t *to, const sm_tile *tile, sm_extent cell, int cuts);

SM_END_C
