#include "kernels/ops/mosaic/tiles.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/ops/mosaic/routines.h"
#include "kernels/primitives/resample.h"

sm_rectangle sm_central_part(sm_extent whole, sm_extent proportions) {
    const int width = SM_MIN(whole.width,
                             sm_in_proportion(whole.height, proportions.height, proportions.width)),
              height = SM_MIN(whole.height,
                              sm_in_proportion(whole.width, proportions.width, proportions.height));
    return (sm_rectangle){(whole.width - width) / 2, (whole.height - height) / 2, width, height};
}

sm_image sm_part_of(const sm_image *image, sm_rectangle part) {
    sm_image view = *image;
    view.data = sm_row(image, part.y) + part.x * sm_pixel_size(image->shape);
    view.shape.width = part.width;
    view.shape.height = part.height;
    return view;
}

void sm_tile_pixels(uint8_t *pixels, sm_extent size, const sm_image *picture,
                    const sm_cancel_token *cancel) {
    const bool as_it_is = sm_same_shape(picture->shape, sm_tile_image(pixels, size).shape);
    for (int y = 0; y < size.height && !sm_is_cancelled(cancel); y++, pixels += 3 * size.width) {
        if (as_it_is)
            memcpy(pixels, sm_row(picture, y), 3 * (size_t)size.width);
        for (int x = 0; !as_it_is && x < size.width; x++)
            sm_scaled_pixel(pixels + 3 * x, picture, size, x, y);
    }
}

void sm_tile_patches(uint8_t patches[3 * SM_TILE_PATCHES], const uint8_t *pixels, sm_extent size) {
    const sm_image image = sm_tile_image(pixels, size);
    for (int cuts = 1; cuts <= SM_MAX_CUTS; cuts++)
        for (int i = 0; i < cuts * cuts; i++, patches += 3)
            sm_patch_mean(patches, &image, cuts, i);
}

/* Patch `index` of `cuts` along a part of a side, in the side's finest patches. */
static sm_reach reach_of_patch(int index, int cuts, int start, int length, int side) {
    const unsigned first = SM_MAX_CUTS * (start * cuts + index * length);
    return (sm_reach){first, first + SM_MAX_CUTS * length, side * cuts};
}

void sm_patches_in_cell(uint8_t *to, const sm_tile *tile, sm_extent cell, int cuts) {
    const sm_rectangle part = sm_central_part(tile->size, cell);
    const sm_image finest = sm_tile_image(tile->patches + sm_patches_offset(SM_MAX_CUTS),
                                          (sm_extent){SM_MAX_CUTS, SM_MAX_CUTS});
    const bool is_whole = sm_same_extent(tile->size, (sm_extent){part.width, part.height});
    if (is_whole)
        memcpy(to, tile->patches + sm_patches_offset(cuts), sm_rgb_size((sm_extent){cuts, cuts}));
    for (int i = 0; !is_whole && i < cuts * cuts; i++)
        sm_mean_over(to + 3 * i, &finest,
                     reach_of_patch(i % cuts, cuts, part.x, part.width, tile->size.width),
                     reach_of_patch(i / cuts, cuts, part.y, part.height, tile->size.height));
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
    const int side = NOISE_SIDE - (int)(seed >> 30);
    *tile = (sm_tile){id, "noise", {side, side}, n->patches, n->pixels};
    for (uint32_t i = 0; i < sizeof n->pixels; i++)
        n->pixels[i] = (uint8_t)((seed >> 8 * (i % 3) & 0xc0) + (sm_scramble(seed + i) >> 26));
    sm_tile_patches(n->patches, n->pixels, tile->size);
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
