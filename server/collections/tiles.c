/* A tile is its side, its patches and its pixels. */
#include <string.h>

#include "kernels/base/text.h"
#include "server/codecs/colour.h"
#include "server/collections/kinds.h"

enum { PATCHES_AT = sizeof(int), PIXELS_AT = PATCHES_AT + 3 * SM_TILE_PATCHES };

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

static int side_of(const sm_raw_item *item) {
    return SM_MIN(item->side, SM_MIN(item->original.width, item->original.height));
}

static size_t plan(sm_raw_item *item) {
    item->size = PIXELS_AT + 3 * (size_t)side_of(item) * side_of(item);
    sm_shrink_on_load(&item->header, 4 * item->side, 4 * item->side);
    return 0;
}

/* A picture is converted before it shrinks only where flattening would otherwise come first. */
static void make(sm_raw_item *item, sm_image *picture, sm_cancel_token *cancel) {
    const int side = side_of(item);
    const bool early = picture->shape.channels != 3;
    const sm_bytes profile = sm_buffer_bytes(&item->header.profile);
    const sm_image tile = sm_tile_image(item->made + PIXELS_AT, side);
    if (early && sm_colours(picture->shape) % 2 == 1)
        sm_convert_to_srgb(picture, picture, false, profile, cancel, &item->problem);
    sm_tile_pixels(tile.data, side, picture, cancel);
    if (!early)
        sm_convert_to_srgb(&tile, &tile, false, profile, cancel, &item->problem);
    sm_tile_patches(item->made + PATCHES_AT, tile.data, side);
    memcpy(item->made, &side, sizeof side);
}

const sm_item_kind sm_tile_items = {"tile", false, name_tile, plan, make};

static bool next(void *ingest, sm_tile *tile, const uint8_t **digest) {
    sm_made_item item;
    if (!sm_ingest_next(ingest, &item))
        return false;
    *tile = (sm_tile){0, item.name, 0, item.made.data + PATCHES_AT, item.made.data + PIXELS_AT};
    memcpy(&tile->side, item.made.data, sizeof tile->side);
    *digest = item.digest;
    return true;
}

bool sm_commit_tiles(sm_ingest *in, sm_store *store, const char *library, int tile_size,
                     sm_addition *addition, sm_error *error) {
    return sm_ingest_finish(in) &&
           store->add(store, library, tile_size, (sm_tile_source){next, in}, addition, error);
}
