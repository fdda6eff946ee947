/* Finds a grid's tiles in a HEIC's boxes (ISO/IEC 23008-12), and makes a stream of each. */
#include <string.h>

#include "kernels/base/bytes.h"
#include "server/sandbox/helper/grid.h"

/* Places in the box hvcC. */
enum { CHROMA_FORMAT = 16, LUMA_DEPTH, CHROMA_DEPTH, LENGTH_SIZE = 21, ARRAYS };

typedef struct {
    sm_bytes file;
    sm_buffer *to;
} packing;

static uint32_t number(sm_bytes box, size_t at, int size) {
    return sm_number_at(box, at, size, true);
}

/* Moves a unit that begins with its length from `rest` to the stream. */
static bool take_unit(const packing *p, sm_bytes *rest, int length_size) {
    const size_t size = number(*rest, 0, length_size);
    if (size == 0 || size + length_size > rest->size || p->to->size + 3 + size > p->to->capacity)
        return false;
    sm_buffer_append(p->to, "\0\0\1", 3);
    sm_buffer_append(p->to, rest->data + length_size, size);
    *rest = sm_skip(*rest, length_size + size);
    return true;
}

static bool take_parameter_sets(const packing *p, sm_bytes configuration) {
    sm_bytes rest = sm_skip(configuration, ARRAYS + 1);
    for (int arrays = configuration.data[ARRAYS]; arrays > 0; arrays--) {
        if (rest.size < 3)
            return false;
        uint32_t units = number(rest, 1, 2);
        for (rest = sm_skip(rest, 3); units > 0; units--)
            if (!take_unit(p, &rest, 2))
                return false;
    }
    return true;
}

static sm_point size_of(sm_bytes file, uint32_t item) {
    const sm_bytes box = sm_find_property(file, item, "ispe", "");
    return (sm_point){(int)SM_MIN(number(box, 4, 4), INT32_MAX),
                      (int)SM_MIN(number(box, 8, 4), INT32_MAX)};
}

static bool pack_tile(const packing *p, const sm_hevc_grid *grid, uint32_t tile) {
    const sm_bytes c = sm_find_property(p->file, tile, "hvcC", "");
    const sm_point size = size_of(p->file, tile);
    sm_bytes data = sm_item_data(p->file, tile);
    bool ok = c.size > ARRAYS && c.data[CHROMA_FORMAT] % 4 == 1 && c.data[LUMA_DEPTH] % 8 == 0 &&
              c.data[CHROMA_DEPTH] % 8 == 0 && size.x == grid->tile_width &&
              size.y == grid->tile_height && !sm_has_transforms(p->file, tile) && data.size > 0 &&
              take_parameter_sets(p, c);
    while (ok && data.size > 0)
        ok = take_unit(p, &data, c.data[LENGTH_SIZE] % 4 + 1);
    return ok;
}

static sm_hevc_coding coding_of(sm_bytes file, uint32_t item, uint32_t first_tile) {
    sm_bytes box = sm_find_property(file, item, "colr", "nclx");
    if (box.size == 0)
        box = sm_find_property(file, first_tile, "colr", "nclx");
    return (sm_hevc_coding){box.size ? (int32_t)number(box, 8, 2) : SM_HEVC_UNSTATED,
                            (int32_t)number(box, 10, 1) >> 7};
}

bool sm_pack_grid(sm_bytes file, uint32_t item, const sm_framing *framing, sm_buffer *to) {
    const sm_bytes layout = sm_item_data(file, item);
    const sm_item_list tiles = sm_parts_of(file, item);
    if (!sm_item_is(file, item, "grid") || layout.size < 8 || tiles.count == 0)
        return false;
    const sm_point size = size_of(file, sm_item_at(tiles, 0));
    const sm_hevc_grid grid = {layout.data[3] + 1,
                               layout.data[2] + 1,
                               size.x,
                               size.y,
                               framing->left,
                               framing->top,
                               coding_of(file, item, sm_item_at(tiles, 0))};
    const size_t head = sizeof grid + sizeof(uint32_t) * tiles.count;
    if (tiles.count != grid.columns * grid.rows || head > sm_hevc_most_packed(file.size) ||
        !sm_buffer_reserve(to, sm_hevc_most_packed(file.size)))
        return false;
    memcpy(to->data, &grid, sizeof grid);
    to->size = head;
    for (int i = 0; i < tiles.count; i++) {
        if (!pack_tile(&(packing){file, to}, &grid, sm_item_at(tiles, i)))
            return false;
        ((uint32_t *)(to->data + sizeof grid))[i] = (uint32_t)to->size;
    }
    return sm_hevc_is_grid(sm_buffer_bytes(to),
                           (sm_shape){framing->width, framing->height, 3, SM_U8, false});
}
