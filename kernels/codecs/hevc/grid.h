/* A phone's HEIC: a grid of tiles, each a picture in HEVC of 8 bits and 4:2:0. The standard gives
 * their samples exactly, and both back ends make pixels of those by the arithmetic here. */
#pragma once

#include "kernels/runtime/orientation.h"

SM_BEGIN_C

enum {
    SM_HEVC_BLOCK = 32, /* a tile's sides are multiples of this */
    SM_HEVC_SHORTEST = 160,
    SM_HEVC_LONGEST = 1024,
    SM_HEVC_MOST_ACROSS = 256, /* tiles, and as many down */
    SM_HEVC_UNSTATED = -1,
};

/* How YCbCr was made, in the numbers of ITU-T H.273. */
typedef struct {
    int32_t matrix, full_range;
} sm_hevc_coding;

/* The head of a packed grid. After it come the tiles' ends as uint32_t, counted from its start, and
 * then the tiles, row by row. Each is a whole stream, with start codes and parameter sets. */
typedef struct {
    int32_t columns, rows, tile_width, tile_height;
    int32_t left, top;     /* of the part that is shown */
    sm_hevc_coding coding; /* with a matrix of SM_HEVC_UNSTATED, the first tile's holds */
} sm_hevc_grid;

/* The most bytes that the packed grid of a file may have. */
static inline size_t sm_hevc_most_packed(size_t file_size) {
    return SM_MIN(file_size + file_size / 4 + 128 * SM_KIB, (size_t)INT32_MAX);
}

/* Whether these bytes, which may be anything, are a packed grid that shows so much and little more.
 * The other functions take only such. */
bool sm_hevc_is_grid(sm_bytes packed, sm_shape shown);

sm_bytes sm_hevc_tile(const sm_hevc_grid *grid, int index);

/* A stream of one grey picture of a tile's size. Returns its length. */
enum { SM_HEVC_LONGEST_BLANK = 1024 };
size_t sm_hevc_make_blank(uint8_t *to, int width, int height);

/* The decoded tiles, side by side, and what is to be made of them. */
typedef struct {
    uint8_t *luma,
        *chroma; /* the second in pairs of Cb and Cr; a row of either has `width` bytes */
    int width, left, top, orientation;
    int black, gain, red, green_by_cb, green_by_cr, blue; /* all but the first in 2^-14 */
    sm_image to;                                          /* upright, in RGB of u8 */
} sm_hevc_planes;

static inline size_t sm_hevc_planes_size(const sm_hevc_grid *g) {
    return (size_t)g->columns * g->tile_width * g->rows * g->tile_height / 2 * 3;
}

sm_hevc_planes sm_hevc_planes_in(uint8_t *memory, const sm_hevc_grid *grid, int orientation,
                                 const sm_image *to);

/* Fills in the factors, by what the grid states or else by its first tile. False for a matrix
 * that is not known here. */
bool sm_hevc_choose_factors(sm_hevc_planes *planes, const sm_hevc_grid *grid, sm_hevc_coding first);

/* Each sample of chroma serves four pixels as it is, which is libheif's way too. */
SM_SHARED void sm_hevc_make_pixel(const sm_hevc_planes *p, int x, int y) {
    const sm_shape stored = sm_upright_shape(p->to.shape, p->orientation);
    const sm_point shown = sm_stored_point(p->orientation, stored.width, stored.height, x, y);
    const size_t across = p->left + shown.x, down = p->top + shown.y;
    const uint8_t *pair = p->chroma + down / 2 * p->width + across / 2 * 2;
    const int cb = pair[0] - 128, cr = pair[1] - 128;
    const int luma = p->gain * (p->luma[down * p->width + across] - p->black) + (1 << 13);
    const int colours[3] = {luma + p->red * cr, luma - p->green_by_cb * cb - p->green_by_cr * cr,
                            luma + p->blue * cb};
    for (int c = 0; c < 3; c++)
        sm_row(&p->to, y)[3 * x + c] = (uint8_t)SM_CLAMP(colours[c] >> 14, 0, 255);
}

SM_END_C
