#include "kernels/codecs/hevc/grid.h"

#include <math.h>

static const uint32_t *ends_of(const sm_hevc_grid *grid) {
    return (const uint32_t *)(grid + 1);
}

static size_t start_of(const sm_hevc_grid *grid, int index) {
    return index ? ends_of(grid)[index - 1]
                 : sizeof *grid + sizeof(uint32_t) * grid->columns * grid->rows;
}

/* The memory is planned from what is shown, so under a tile may lie outside that. */
static bool covers(int32_t tiles, int32_t side, int32_t start, int shown) {
    return tiles >= 1 && tiles <= SM_HEVC_MOST_ACROSS && side >= SM_HEVC_SHORTEST &&
           side <= SM_HEVC_LONGEST && side % SM_HEVC_BLOCK == 0 && start >= 0 &&
           start <= tiles * side - shown && tiles * side - shown < side;
}

bool sm_hevc_is_grid(sm_bytes packed, sm_shape shown) {
    const sm_hevc_grid *g = (const sm_hevc_grid *)packed.data;
    if (packed.size < sizeof *g || shown.channels != 3 || shown.dtype != SM_U8 ||
        !covers(g->columns, g->tile_width, g->left, shown.width) ||
        !covers(g->rows, g->tile_height, g->top, shown.height) || start_of(g, 0) > packed.size)
        return false;
    for (int i = 0; i < g->columns * g->rows; i++)
        if (ends_of(g)[i] <= start_of(g, i) || ends_of(g)[i] > packed.size)
            return false;
    return true;
}

sm_bytes sm_hevc_tile(const sm_hevc_grid *grid, int index) {
    const size_t start = start_of(grid, index);
    return (sm_bytes){(const uint8_t *)grid + start, ends_of(grid)[index] - start};
}

sm_hevc_planes sm_hevc_planes_in(uint8_t *memory, const sm_hevc_grid *grid, int orientation,
                                 const sm_image *to) {
    const int width = grid->columns * grid->tile_width, height = grid->rows * grid->tile_height;
    return (sm_hevc_planes){
        memory,   memory + (size_t)width * height, width, grid->left, grid->top, orientation,
        .to = *to};
}

bool sm_hevc_choose_factors(sm_hevc_planes *p, const sm_hevc_grid *grid, sm_hevc_coding first) {
    /* The shares of red and of blue in the luma. An unspecified matrix is taken for BT.601. */
    static const double shares[][2] = {[1] = {0.2126, 0.0722},
                                       [2] = {0.299, 0.114},
                                       [5] = {0.299, 0.114},
                                       [6] = {0.299, 0.114},
                                       [9] = {0.2627, 0.0593}};
    const sm_hevc_coding c = grid->coding.matrix == SM_HEVC_UNSTATED ? first : grid->coding;
    if (c.matrix < 0 || c.matrix >= SM_COUNT(shares) || shares[c.matrix][0] == 0)
        return false;
    const double red = shares[c.matrix][0], blue = shares[c.matrix][1], green = 1 - red - blue;
    const double one = 1 << 14, span = 2 * one * (c.full_range ? 1 : 255.0 / 224);
    p->black = c.full_range ? 0 : 16;
    p->gain = (int)lround(one * (c.full_range ? 1 : 255.0 / 219));
    p->red = (int)lround(span * (1 - red));
    p->blue = (int)lround(span * (1 - blue));
    p->green_by_cb = (int)lround(span * (1 - blue) * blue / green);
    p->green_by_cr = (int)lround(span * (1 - red) * red / green);
    return true;
}
