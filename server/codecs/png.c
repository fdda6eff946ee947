/* Writing PNG on the CPU, and the codec's entry. */
#include "server/codecs/png.h"

#include <libdeflate.h>
#include <math.h>

#include "kernels/base/bytes.h"
#include "kernels/codecs/png/filter.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/codecs/adapt.h"
#include "server/codecs/stated.h"
#include "server/codecs/stoppable.h"

enum {
    FAST_LEVEL = 1,
    SMALL_LEVEL = 10,
    MARGIN = 8, /* zeros before a row, for its first pixel's left neighbour */
    LARGEST_CHUNK = 1 << 30,
};

static bool write_chunk(sm_buffer *to, const char *name, const uint8_t *data, size_t size) {
    uint8_t length[4], checksum[4];
    const uint32_t of_name = libdeflate_crc32(0, name, 4);
    sm_write_big32(length, (uint32_t)size);
    sm_write_big32(checksum, size ? libdeflate_crc32(of_name, data, size) : of_name);
    return sm_buffer_append(to, length, 4) && sm_buffer_append(to, name, 4) &&
           sm_buffer_append(to, data, size) && sm_buffer_append(to, checksum, 4);
}

typedef struct {
    struct libdeflate_compressor *deflater;
    sm_bytes from;
    sm_buffer *to;
} packing;

static void deflate_all(void *context) {
    const packing *p = context;
    sm_buffer *to = p->to;
    to->size += libdeflate_zlib_compress(p->deflater, p->from.data, p->from.size,
                                         to->data + to->size, to->capacity - to->size);
}

/* Appends a zlib stream. */
static bool compress(sm_buffer *to, sm_bytes from, int level, const sm_cancel_token *cancel) {
    packing p = {libdeflate_alloc_compressor(level), from, to};
    const bool ok =
        p.deflater &&
        sm_buffer_reserve(to, to->size + libdeflate_zlib_compress_bound(p.deflater, from.size));
    if (ok)
        sm_run_stoppable(cancel, deflate_all, &p);
    libdeflate_free_compressor(p.deflater);
    return ok;
}

static bool write_profile(sm_buffer *to, sm_bytes profile) {
    static const char name_and_method[] = "ICC profile\0";
    sm_buffer chunk = {0};
    const bool ok = sm_buffer_append(&chunk, name_and_method, sizeof name_and_method) &&
                    compress(&chunk, profile, FAST_LEVEL, NULL) &&
                    write_chunk(to, "iCCP", chunk.data, chunk.size);
    sm_buffer_free(&chunk);
    return ok;
}

static bool write_resolution(sm_buffer *to, sm_resolution r) {
    uint8_t chunk[9] = {[8] = 1}; /* per metre */
    sm_write_big32(chunk, (uint32_t)lround(r.x * SM_METRE));
    sm_write_big32(chunk + 4, (uint32_t)lround(r.y * SM_METRE));
    return write_chunk(to, "pHYs", chunk, sizeof chunk);
}

bool sm_png_write_head(sm_shape shape, const sm_encoding *how, sm_buffer *to) {
    uint8_t header[13] = {0};
    sm_write_big32(header, shape.width);
    sm_write_big32(header + 4, shape.height);
    header[8] = (uint8_t)(how->bilevel ? 1 : 8 * sm_dtype_size(shape.dtype));
    if (!how->bilevel)
        header[9] =
            (shape.channels > 2 ? SM_PNG_COLOUR : 0) | (shape.channels % 2 ? 0 : SM_PNG_ALPHA);
    return sm_buffer_append(to, SM_PNG_SIGNATURE, strlen(SM_PNG_SIGNATURE)) &&
           write_chunk(to, "IHDR", header, sizeof header) &&
           (!how->profile.size || write_profile(to, how->profile)) &&
           (how->resolution.x == 0 || write_resolution(to, how->resolution));
}

SM_INLINE uint32_t apply(int filter, uint8_t *restrict to, const uint8_t *row, const uint8_t *above,
                         int size, int pixel) {
    uint32_t cost = 0;
    for (int i = 0; i < size; i++) {
        to[i] = sm_filtered(filter, row[i], row[i - pixel], above[i], above[i - pixel]);
        cost += sm_filter_cost(to[i]);
    }
    return cost;
}

/* Writes the best filter's number and its bytes. `trials` has room for a row of each. */
SM_VECTORISED static void filter_row(uint8_t *to, uint8_t *trials, const uint8_t *row,
                                     const uint8_t *above, int size, int pixel) {
    uint32_t least = UINT32_MAX;
#pragma GCC unroll 5
    for (int filter = 0; filter < SM_FILTERS; filter++) {
        const uint32_t cost = apply(filter, trials + filter * size, row, above, size, pixel);
        if (cost < least) {
            least = cost;
            *to = (uint8_t)filter;
        }
    }
    memcpy(to + 1, trials + *to * size, size);
}

typedef struct {
    const sm_image *image;
    uint8_t *filtered, *scratch;
    size_t scratch_size; /* for each slot */
    int band;
    const sm_cancel_token *cancel;
} filtering;

static size_t scratch_for(size_t row_size) {
    return (2 + SM_FILTERS) * (MARGIN + row_size);
}

static void filter_band(void *context, int band, int slot) {
    const filtering *f = context;
    if (sm_is_cancelled(f->cancel))
        return;
    const sm_shape shape = f->image->shape;
    const int size = sm_row_size(shape), sample = sm_dtype_size(shape.dtype);
    const int first = band * f->band, end = SM_MIN(first + f->band, shape.height);
    uint8_t *scratch = f->scratch + slot * f->scratch_size;
    uint8_t *rows[2] = {scratch + MARGIN, scratch + 2 * MARGIN + size};
    memset(scratch, 0, 2 * (size_t)(MARGIN + size));
    for (int y = SM_MAX(first - 1, 0); y < end; y++) {
        sm_copy_big_endian(rows[y % 2], sm_row(f->image, y), size, sample);
        if (y >= first)
            filter_row(f->filtered + (size_t)y * (size + 1), rows[1] + size, rows[y % 2],
                       rows[1 - y % 2], size, sm_pixel_size(shape));
    }
}

static bool make_stream(const sm_image *image, const sm_encoding *how, sm_buffer *stream) {
    const size_t row_size = sm_row_size(image->shape), size = (row_size + 1) * image->shape.height;
    filtering f = {.image = image,
                   .scratch_size = scratch_for(row_size),
                   .band = sm_band_rows(row_size),
                   .cancel = how->cancel};
    const int bands = SM_CEIL_DIV(image->shape.height, f.band);
    f.filtered = sm_host_alloc(size + sm_parallel_slots(bands) * f.scratch_size);
    if (!f.filtered)
        return false;
    f.scratch = f.filtered + size;
    sm_parallel(bands, filter_band, &f);
    const bool ok = !sm_is_cancelled(how->cancel) &&
                    compress(stream, (sm_bytes){f.filtered, size},
                             how->small ? SMALL_LEVEL : FAST_LEVEL, how->cancel);
    sm_host_free(f.filtered);
    return ok;
}

/* Filters gain nothing on single bits. */
static bool make_bilevel_stream(const sm_image *image, const sm_encoding *how, sm_buffer *stream) {
    const size_t row_size = 1 + SM_CEIL_DIV(image->shape.width, 8),
                 size = row_size * image->shape.height;
    uint8_t *rows = sm_host_alloc(size);
    for (int y = 0; rows && y < image->shape.height && !sm_is_cancelled(how->cancel); y++) {
        rows[y * row_size] = 0;
        sm_pack_bits(rows + y * row_size + 1, image, y);
    }
    const bool ok = rows && !sm_is_cancelled(how->cancel) &&
                    compress(stream, (sm_bytes){rows, size}, how->small ? SMALL_LEVEL : FAST_LEVEL,
                             how->cancel);
    sm_host_free(rows);
    return ok;
}

/* The buffer has room for them, so nothing is allocated. */
static void write_last_chunks(void *context) {
    const packing *p = context;
    for (size_t at = 0; at < p->from.size; at += LARGEST_CHUNK)
        write_chunk(p->to, "IDAT", p->from.data + at, SM_MIN(p->from.size - at, LARGEST_CHUNK));
    write_chunk(p->to, "IEND", NULL, 0);
}

static bool encode(const sm_image *image, const sm_encoding *how, sm_buffer *to, sm_error *error) {
    sm_buffer stream = {0};
    const bool ok = (how->bilevel ? make_bilevel_stream : make_stream)(image, how, &stream) &&
                    sm_png_write_head(image->shape, how, to) &&
                    sm_buffer_reserve(to, to->size + stream.size + SM_KIB);
    if (ok)
        sm_run_stoppable(how->cancel, write_last_chunks,
                         &(packing){.from = sm_buffer_bytes(&stream), .to = to});
    sm_buffer_free(&stream);
    return ok || sm_fail_memory(error);
}

/* The stream, beside first the filtered rows and then the file; and libdeflate's tables. */
static size_t encoding_memory(sm_shape shape, const sm_encoding *how) {
    const size_t row_size = sm_row_size(shape), size = (row_size + 1) * shape.height;
    const int slots = sm_parallel_slots(SM_CEIL_DIV(shape.height, sm_band_rows(row_size)));
    return 2 * (size + size / 512) + slots * scratch_for(row_size) +
           (how->small ? 9 * SM_MIB : 256 * SM_KIB);
}

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, SM_PNG_SIGNATURE);
}

const sm_codec sm_png = {
    .name = "png",
    .title = "PNG",
    .media_type = "image/png",
    .extensions = {"png"},
    .dtypes = 1U << SM_U8 | 1U << SM_U16,
    .alpha = true,
    .bilevel = true,
    .profiles = SM_GREY_PROFILES | SM_RGB_PROFILES,
    .max_side = SM_MAX_SIDE,
    .recognises = recognises,
    .probe = sm_png_probe,
    .decode = sm_png_decode,
    .encode = encode,
    .encoding_memory = encoding_memory,
    .on_device = {[SM_CUDA] = SM_IF_CUDA(&sm_png_on_cuda)},
};
