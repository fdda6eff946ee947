/* A tile is its size, its patches and its pixels. */
#include <string.h>

#include "kernels/base/text.h"
#include "server/codecs/colour.h"
#include "server/collections/kinds.h"

enum { PATCHES_AT = sizeof(sm_extent), PIXELS_AT = PATCHES_AT + 3 * SM_TILE_PATCHES };

/* A long name keeps its end, where the file's own name is. */
static bool name_tile(char to[SM_TILE_NAME], const char *name, sm_error *error) {
    (void)error;
    const size_t length = strlen(name), most = SM_TILE_NAME / 2 - 1;
    const char *start = name + length - SM_MIN(length, most);
    while (start > name && (*start & 0xc0) == 0x80)
        start++;
    sm_copy_as_utf8(to, start);
    return true;
}

static sm_rectangle kept_part(const sm_raw_item *item, sm_shape picture) {
    return sm_central_part((sm_extent){picture.width, picture.height}, item->extent);
}

/* A small picture is not enlarged. */
static sm_extent size_of(const sm_raw_item *item) {
    const sm_extent wanted = item->extent;
    const sm_rectangle part = kept_part(item, item->original);
    return (sm_extent){SM_MIN(wanted.width, part.width), SM_MIN(wanted.height, part.height)};
}

static void plan(sm_raw_item *item) {
    item->size = PIXELS_AT + sm_rgb_size(size_of(item));
    sm_shrink_on_load(&item->header, 4 * item->extent.width, 4 * item->extent.height);
}

/* A picture is converted before it shrinks only where flattening would otherwise come first. */
static void make(sm_raw_item *item, sm_image *picture, sm_cancel_token *cancel) {
    const sm_extent size = size_of(item);
    const bool early = picture->shape.channels != 3;
    const sm_bytes profile = sm_buffer_bytes(&item->header.profile);
    const sm_image tile = sm_tile_image(item->made + PIXELS_AT, size);
    if (early && sm_colours(picture->shape) % 2 == 1)
        sm_convert_to_srgb(picture, picture, false, profile, cancel, &item->problem);
    const sm_image part = sm_part_of(picture, kept_part(item, picture->shape));
    sm_tile_pixels(tile.data, size, &part, cancel);
    if (!early)
        sm_convert_to_srgb(&tile, &tile, false, profile, cancel, &item->problem);
    sm_tile_patches(item->made + PATCHES_AT, tile.data, size);
    memcpy(item->made, &size, sizeof size);
}

const sm_item_kind sm_tile_items = {"tile", false, name_tile, plan, make};

static bool next(void *ingest, sm_tile *tile, const uint8_t **digest) {
    sm_made_item item;
    if (!sm_ingest_next(ingest, &item))
        return false;
    *tile = (sm_tile){0, item.name, {0}, item.made.data + PATCHES_AT, item.made.data + PIXELS_AT};
    memcpy(&tile->size, item.made.data, sizeof tile->size);
    *digest = item.digest;
    return true;
}

bool sm_commit_tiles(sm_ingest *in, sm_store *store, const char *library, sm_extent tile_size,
                     sm_addition *addition, sm_error *error) {
    return sm_ingest_finish(in) &&
           store->add(store, library, tile_size, (sm_tile_source){next, in}, addition, error);
}
