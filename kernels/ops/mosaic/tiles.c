#include "kernels/ops/mosaic/tiles.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/ops/mosaic/routines.h"

void sm_tile_pixels(uint8_t *pixels, int side, const sm_image *picture,
                    const sm_cancel_token *cancel) {
    sm_image square = *picture;
    const int extent = SM_MIN(square.shape.width, square.shape.height);
    square.data = sm_row(picture, (square.shape.height - extent) / 2) +
                  (square.shape.width - extent) / 2 * sm_pixel_size(square.shape);
    square.shape.width = square.shape.height = extent;
    const bool as_it_is =
        side == extent && square.shape.channels == 3 && square.shape.dtype == SM_U8;
    for (int y = 0; y < side && !sm_is_cancelled(cancel); y++, pixels += 3 * side) {
        if (as_it_is)
            memcpy(pixels, sm_row(&square, y), 3 * (size_t)side);
        for (int x = 0; !as_it_is && x < side; x++)
            sm_scaled_pixel(pixels + 3 * x, &square, side, x, y);
    }
}

void sm_tile_patches(uint8_t patches[3 * SM_TILE_PATCHES], const uint8_t *pixels, int side) {
    const sm_image image = sm_tile_image(pixels, side);
    for (int cuts = 1; cuts <= SM_MAX_CUTS; cuts++)
        for (int i = 0; i < cuts * cuts; i++, patches += 3)
            sm_patch_mean(patches, &image, (sm_grid){1, 1, cuts}, i);
}

/* Small tiles of noise, some of them alike */

enum { NOISE_SIDE = 11, ALIKE = 5 };

typedef struct {
    sm_tiles tiles;
    uint8_t patches[3 * SM_TILE_PATCHES], pixels[3 * NOISE_SIDE * NOISE_SIDE];
} noise;

static bool read_noise(sm_tiles *tiles, int64_t id, sm_tile *tile, sm_error *error) {
    (void)error;
    noise *n = (noise *)tiles;
    const uint32_t seed = sm_scramble((uint32_t)(id - (id % ALIKE == 0)));
    *tile = (sm_tile){id, "noise", NOISE_SIDE - (int)(seed >> 30), n->patches, n->pixels};
    for (uint32_t i = 0; i < sizeof n->pixels; i++)
        n->pixels[i] = (uint8_t)((seed >> 8 * (i % 3) & 0xc0) + (sm_scramble(seed + i) >> 26));
    sm_tile_patches(n->patches, n->pixels, tile->side);
    return true;
}

static bool each_noise(sm_tiles *tiles, void (*visit)(void *context, const sm_tile *tile),
                       void *context, sm_error *error) {
    sm_tile tile;
    for (int id = 1; id <= tiles->set.count && error->code == SM_OK; id++)
        if (read_noise(tiles, id, &tile, error))
            visit(context, &tile);
    return error->code == SM_OK;
}

static bool read_some_noise(sm_tiles *tiles, const int64_t ids[SM_TILES_AT_ONCE], int count,
                            void (*visit)(void *context, const sm_tile *tile), void *context,
                            sm_error *error) {
    sm_tile tile;
    for (int i = 0; i < count && read_noise(tiles, ids[i], &tile, error); i++)
        visit(context, &tile);
    return error->code == SM_OK;
}

static void close_noise(sm_stored_set *set) {
    free(set);
}

static sm_stored_set *make_noise(int count) {
    noise *n = malloc(sizeof *n);
    if (n)
        n->tiles =
            (sm_tiles){{count, .close = close_noise}, each_noise, read_noise, read_some_noise};
    return (sm_stored_set *)n;
}

const sm_set_kind sm_tile_kind = {
    .param = "library",
    .files = "tiles",
    .help = "Images, or tar or zip archives of them, in place of a library.",
    .make_sample = make_noise,
};
