/* The pixels of a PNG: inflated in one call, unfiltered in place, then widened to whole samples. */
#include <libdeflate.h>

#include "kernels/base/bytes.h"
#include "server/codecs/png.h"
#include "server/codecs/stoppable.h"

enum { SURPLUS = 1 << 16 }; /* bytes after the last row that are forgiven */

/* One of the seven passes of an interlaced file, or all of a plain one. */
typedef struct {
    int left, top, step_x, step_y;
    int width, height;
    size_t row_size; /* without the filter's byte */
} pass;

sm_png_storage sm_png_storage_of(const sm_png_chunks *png) {
    const int channels = (png->type & SM_PNG_COLOUR ? 3 : 1) + (png->type & SM_PNG_ALPHA ? 1 : 0);
    const bool indexed = png->type & SM_PNG_INDEXED;
    sm_png_storage s = {indexed ? 1 : channels, png->depth,
                        .has_key = !indexed && png->transparency.size};
    for (int c = 0; s.has_key && c < channels; c++) /* bits above the depth don't count */
        s.key[c] =
            (uint16_t)(sm_png_sample(png->transparency.data, c, 16) & ((1U << png->depth) - 1));
    return s;
}

static int list_passes(const sm_png_chunks *png, pass passes[7]) {
    static const uint8_t grids[8][4] = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
                                        {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}, {0, 0, 1, 1}};
    int count = 0;
    for (int i = png->interlaced ? 0 : 7; i < (png->interlaced ? 7 : 8); i++) {
        pass p = {.left = grids[i][0], grids[i][1], grids[i][2], grids[i][3]};
        p.width = SM_CEIL_DIV(png->width - p.left, p.step_x);
        p.height = SM_CEIL_DIV(png->height - p.top, p.step_y);
        p.row_size = sm_png_row_size(sm_png_storage_of(png), p.width);
        if (p.width > 0 && p.height > 0)
            passes[count++] = p;
    }
    return count;
}

bool sm_png_probe(sm_bytes file, sm_header *header, sm_error *error) {
    sm_png_chunks png;
    if (!sm_png_read_chunks(file, &png, error))
        return false;
    const bool alpha = png.type & SM_PNG_ALPHA || png.transparency.size > 0;
    header->frames = png.frames;
    const bool plays = header->page > 0 && png.frames > 1;
    header->plain = !png.interlaced && !plays;
    header->stored_bits = sm_png_pixel_bits(sm_png_storage_of(&png));
    header->density = 1032 * 8 / png.depth; /* deflate shrinks nothing by more than 1032 */
    header->shape = (sm_shape){png.width, png.height, (png.type & SM_PNG_COLOUR ? 3 : 1) + alpha,
                               png.depth == 16 ? SM_U16 : SM_U8, alpha};

    header->scratch = file.size + ((size_t)png.width * sm_pixel_size(header->shape) + 2) *
                                      png.height * (1 + plays);
    sm_png_read_statements(&png, header);
    return true;
}

/* Undoing the filters. Each pixel depends on the last, so the vectors run across its bytes. */

typedef int16_t lanes __attribute__((vector_size(16)));
typedef uint8_t octet __attribute__((vector_size(8)));

SM_INLINE lanes load(const uint8_t *from) {
    octet bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, lanes);
}

SM_INLINE lanes magnitude(lanes x) {
    for (int i = 0; i < 8; i++)
        x[i] = (int16_t)(x[i] < 0 ? -x[i] : x[i]);
    return x;
}

SM_INLINE lanes paeth(lanes left, lanes up, lanes corner) {
    const lanes to_left = magnitude(up - corner), to_up = magnitude(left - corner);
    const lanes to_corner = magnitude(left + (up - corner - corner));
    const lanes not_left = (to_left > to_up) | (to_left > to_corner), not_up = to_up > to_corner;
    return (left & ~not_left) | (not_left & ((up & ~not_up) | (corner & not_up)));
}

/* Reads up to 7 bytes beyond both rows. */
SM_INLINE void predict(uint8_t *row, const uint8_t *above, size_t size, int filter, int pixel) {
    lanes left = {0}, corner = {0};
    for (size_t i = 0; i < size; i += pixel) {
        const lanes up = load(above + i);
        const lanes guess = filter == 1   ? left
                            : filter == 3 ? (left + up) >> 1
                                          : paeth(left, up, corner);
        left = (load(row + i) + guess) & 0xff;
        corner = up;
        const octet bytes = __builtin_convertvector(left, octet);
        memcpy(row + i, &bytes, pixel);
    }
}

SM_VECTORISED static void unfilter(uint8_t *restrict row, const uint8_t *restrict above,
                                   size_t size, int filter, int pixel) {
    if (filter == 2) {
        for (size_t i = 0; i < size; i++)
            row[i] += above[i];
    } else if (filter != 0) {
        switch (pixel) {
#define CASE(bytes)                                                                                \
    case bytes:                                                                                    \
        predict(row, above, size, filter, bytes);                                                  \
        break
            CASE(1);
            CASE(2);
            CASE(3);
            CASE(4);
            CASE(6);
            CASE(8);
#undef CASE
        default:
            break;
        }
    }
}

/* Widening */

void sm_png_make_lookup(const sm_png_chunks *png, sm_png_lookup *table) {
    const sm_png_storage storage = sm_png_storage_of(png);
    const sm_bytes clear = png->transparency;
    for (size_t i = 0; i < (size_t)1 << png->depth; i++) {
        uint8_t *pixel = table->pixels[i];
        if (png->type & SM_PNG_INDEXED) {
            for (size_t c = 0; c < 3; c++)
                pixel[c] = 3 * i + 2 < png->palette.size ? png->palette.data[3 * i + c] : 0;
            pixel[3] = i < clear.size ? clear.data[i] : UINT8_MAX;
        } else {
            pixel[0] = (uint8_t)(i * UINT8_MAX / ((1U << png->depth) - 1));
            pixel[1] = storage.has_key && storage.key[0] == i ? 0 : UINT8_MAX;
        }
    }
}

SM_INLINE void look_up_row(const sm_png_lookup *table, const pass *p, const uint8_t *from,
                           int depth, uint8_t *to, int pixel) {
    const int width = p->width, step = p->step_x * pixel;
    for (int x = 0; x < width; x++, to += step)
        memcpy(to, table->pixels[sm_png_sample(from, x, depth)], pixel);
}

static void spread_row(const sm_png_storage *png, const pass *p, const uint8_t *from, uint8_t *to,
                       int pixel) {
    const sm_png_storage storage = *png;
    for (int x = 0; x < p->width; x++, to += p->step_x * pixel)
        sm_png_spread_pixel(&storage, from, x, to);
}

static void widen_row(const sm_png_storage *png, const sm_png_lookup *table, const pass *p,
                      const uint8_t *from, uint8_t *to, int pixel) {
    if (png->depth >= 8 && p->step_x == 1 && p->row_size == (size_t)p->width * pixel)
        sm_copy_big_endian(to, from, p->row_size, png->depth / 8);
    else if (!table)
        spread_row(png, p, from, to, pixel);
    else if (pixel == 1)
        look_up_row(table, p, from, png->depth, to, 1);
    else if (pixel == 3)
        look_up_row(table, p, from, png->depth, to, 3);
    else
        look_up_row(table, p, from, png->depth, to, pixel);
}

/* `zeros` stands in for the row above a pass's first. */
static bool unpack(const sm_png_chunks *png, const pass *passes, int count, uint8_t *rows,
                   const uint8_t *zeros, const sm_image *to, const sm_cancel_token *cancel,
                   sm_error *error) {
    const sm_png_storage storage = sm_png_storage_of(png);
    const int bits = sm_png_pixel_bits(storage), pixel = sm_pixel_size(to->shape);
    sm_png_lookup table;
    if (bits <= 8)
        sm_png_make_lookup(png, &table);
    for (const pass *p = passes; p < passes + count; p++) {
        const uint8_t *above = zeros;
        for (int y = 0; y < p->height; y++, above = rows, rows += p->row_size) {
            const int filter = *rows++;
            if (!sm_cancel_check(cancel, error))
                return false;
            if (filter > 4)
                return sm_fail(error, SM_DAMAGED_IMAGE, "the PNG has an unknown filter, %d",
                               filter);
            unfilter(rows, above, p->row_size, filter, SM_CEIL_DIV(bits, 8));
            widen_row(&storage, bits <= 8 ? &table : NULL, p, rows,
                      sm_row(to, p->top + y * p->step_y) + p->left * pixel, pixel);
        }
    }
    return true;
}

typedef struct {
    struct libdeflate_decompressor *inflater;
    sm_buffer stream;
    uint8_t *rows;
    size_t size;
    bool whole;
} inflation;

/* The chunks' checksums have vouched for the stream, so its own Adler-32 goes unread. */
static void inflate_all(void *context) {
    inflation *i = context;
    size_t made = 0;
    i->whole = i->stream.size >= SM_ZLIB_HEADER &&
               libdeflate_deflate_decompress(i->inflater, i->stream.data + SM_ZLIB_HEADER,
                                             i->stream.size - SM_ZLIB_HEADER, i->rows,
                                             i->size + SURPLUS, &made) == LIBDEFLATE_SUCCESS &&
               made >= i->size;
}

static bool inflate_rows(const sm_png_chunks *png, uint8_t *rows, size_t size,
                         const sm_cancel_token *cancel, sm_error *error) {
    inflation i = {libdeflate_alloc_decompressor(), .rows = rows, .size = size};
    const bool ok =
        i.inflater ? sm_png_join_data(png, &i.stream, cancel, error) : sm_fail_memory(error);
    if (ok)
        sm_run_stoppable(cancel, inflate_all, &i);
    sm_buffer_free(&i.stream);
    libdeflate_free_decompressor(i.inflater);
    return ok && (i.whole ||
                  sm_fail(error, SM_DAMAGED_IMAGE,
                          "the PNG's pixel data is damaged or ends early; send the whole file"));
}

bool sm_png_read_pixels(const sm_png_chunks *png, const sm_image *to, const sm_cancel_token *cancel,
                        sm_error *error) {
    pass passes[7];
    const int count = list_passes(png, passes);
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += (passes[i].row_size + 1) * passes[i].height;
    uint8_t *zeros = sm_host_alloc(to->stride + size + SURPLUS);
    if (!zeros)
        return sm_fail_memory(error);
    uint8_t *rows = zeros + to->stride;
    memset(zeros, 0, to->stride);
    const bool ok = inflate_rows(png, rows, size, cancel, error) &&
                    unpack(png, passes, count, rows, zeros, to, cancel, error);
    sm_host_free(zeros);
    return ok;
}
