/* Decodes a packed grid on the CPU, a tile to a thread. */
#include <libde265/de265.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "kernels/base/symbols.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/sandbox/helper/codecs.h"
#include "server/sandbox/helper/grid.h"

/* clang-format off */
#define EACH_FUNCTION(X) \
    X(init) X(new_decoder) X(free_decoder) X(push_data) X(flush_data) X(decode) X(get_warning) \
    X(peek_next_picture) X(get_image_width) X(get_image_height) X(get_chroma_format) \
    X(get_bits_per_pixel) X(get_image_plane) X(get_image_matrix_coefficients) \
    X(get_image_full_range_flag)
/* clang-format on */

#define POINTER(name) __typeof__(de265_##name) *(name);
static struct { EACH_FUNCTION(POINTER) } de265;
static bool loaded;

void sm_load_libde265(void) {
#define SYMBOL(name) {"de265_" #name, &de265.name},
    loaded = sm_load_symbols("libde265.so.0", (sm_symbol[]){EACH_FUNCTION(SYMBOL){0}}) &&
             de265.init() == DE265_OK;
}

bool sm_has_libde265(void) {
    return loaded;
}

typedef struct {
    const sm_hevc_grid *grid;
    sm_hevc_planes planes;
    sm_hevc_coding first;
    _Atomic sm_grid_verdict verdict;
} decoding;

static bool suits(const sm_hevc_grid *grid, const struct de265_image *tile) {
    return de265.get_chroma_format(tile) == de265_chroma_420 &&
           de265.get_bits_per_pixel(tile, 0) == 8 && de265.get_bits_per_pixel(tile, 1) == 8 &&
           de265.get_image_width(tile, 0) == grid->tile_width &&
           de265.get_image_height(tile, 0) == grid->tile_height;
}

static void place(const decoding *d, int index, const struct de265_image *tile) {
    const sm_hevc_grid *g = d->grid;
    for (int c = 0; c < 3; c++) {
        const int step = c ? 2 : 1, height = g->tile_height / step;
        int stride;
        const uint8_t *from = de265.get_image_plane(tile, c, &stride);
        uint8_t *to = (c ? d->planes.chroma + c - 1 : d->planes.luma) +
                      index % g->columns * g->tile_width +
                      (size_t)(index / g->columns) * height * d->planes.width;
        for (int y = 0; y < height; y++, from += stride, to += d->planes.width)
            for (int x = 0; x < g->tile_width / step; x++)
                to[x * step] = from[x];
    }
}

/* libde265 reports most damage only as warnings. */
static sm_grid_verdict decode_with(de265_decoder_context *decoder, decoding *d, int index) {
    const sm_bytes stream = sm_hevc_tile(d->grid, index);
    de265_error status = de265.push_data(decoder, stream.data, (int)stream.size, 0, NULL);
    de265.flush_data(decoder);
    for (int more = 1; more && status == DE265_OK && !de265.peek_next_picture(decoder);)
        status = de265.decode(decoder, &more);
    const struct de265_image *tile = de265.peek_next_picture(decoder);
    if (status == DE265_ERROR_OUT_OF_MEMORY)
        return SM_GRID_TOO_LARGE;
    if (status != DE265_OK || de265.get_warning(decoder) != DE265_OK || !tile)
        return SM_GRID_DAMAGED;
    if (!suits(d->grid, tile))
        return SM_GRID_UNUSUAL;
    if (index == 0)
        d->first = (sm_hevc_coding){de265.get_image_matrix_coefficients(tile),
                                    de265.get_image_full_range_flag(tile)};
    place(d, index, tile);
    return SM_GRID_DECODED;
}

static void decode_tile(void *context, int index, int slot) {
    (void)slot;
    decoding *d = context;
    if (d->verdict != SM_GRID_DECODED)
        return;
    de265_decoder_context *decoder = de265.new_decoder();
    const sm_grid_verdict verdict = decoder ? decode_with(decoder, d, index) : SM_GRID_TOO_LARGE;
    if (verdict != SM_GRID_DECODED)
        d->verdict = verdict;
    if (decoder)
        de265.free_decoder(decoder);
}

static void make_rows(void *context, int first, int end) {
    sm_hevc_planes own = *(const sm_hevc_planes *)context;
    own.orientation = SM_UPRIGHT; /* as it is already, but now the compiler knows */
    for (int y = first; y < end; y++)
        for (int x = 0; x < own.to.shape.width; x++)
            sm_hevc_make_pixel(&own, x, y);
}

sm_grid_verdict sm_decode_grid(sm_bytes packed, const sm_image *to) {
    const sm_hevc_grid *grid = (const sm_hevc_grid *)packed.data;
    uint8_t *memory = malloc(sm_hevc_planes_size(grid));
    if (!memory)
        return SM_GRID_TOO_LARGE;
    decoding d = {grid, .planes = sm_hevc_planes_in(memory, grid, SM_UPRIGHT, to)};
    sm_parallel_open(sm_helper_threads);
    sm_parallel(grid->columns * grid->rows, decode_tile, &d);
    if (d.verdict == SM_GRID_DECODED && !sm_hevc_choose_factors(&d.planes, grid, d.first))
        d.verdict = SM_GRID_UNUSUAL;
    if (d.verdict == SM_GRID_DECODED)
        sm_parallel_rows(to->shape.height, to->stride, make_rows, &d.planes);
    free(memory);
    return d.verdict;
}
