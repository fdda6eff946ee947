/* The merged picture at the end of a Photoshop document. stb_image knows only RGB, takes a saved
 * selection for alpha, and garbles 16 bits that are packed. */
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "kernels/primitives/remap.h"
#include "server/codecs/codec.h"
#include "server/codecs/colour.h"
#include "server/codecs/exif.h"
#include "server/codecs/stated.h"

enum { VERSION = 4, CHANNELS = 12, HEIGHT = 14, WIDTH = 18, DEPTH = 22, MODE = 24, SECTIONS = 26 };
enum { BITMAP, GREY, INDEXED, RGB, CMYK, DUOTONE = 8, LAB };
enum { RAW, PACKED };
enum {
    RESOLUTION = 1005,
    PROFILE = 1039,
    CLEAR_INDEX = 1047,
    WRITER = 1057,
    EXIF = 1058
}; /* resources */
enum { PALETTE_SIZE = 256, LONGEST_RUN = 128 };

typedef struct {
    int mode, depth, channels, method;
    int clear; /* the transparent index, or -1 */
    sm_bytes palette, resources, layers, pixels;
    sm_shape shape, stored; /* the second has only the channels that are used */
} document;

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, "8BPS");
}

static uint32_t field(sm_bytes bytes, size_t at, int size) {
    return sm_number_at(bytes, at, size, true);
}

/* Cuts off up to `size` bytes. */
static sm_bytes take(sm_bytes *rest, size_t size) {
    const sm_bytes taken = {rest->data, SM_MIN(size, rest->size)};
    *rest = sm_skip(*rest, taken.size);
    return taken;
}

static sm_bytes take_section(sm_bytes *rest) {
    return take(rest, field(take(rest, 4), 0, 4));
}

static sm_bytes find_resource(sm_bytes rest, uint32_t id) {
    while (sm_has_at(rest, 0, "8BIM")) {
        const bool found = field(take(&rest, 6), 4, 2) == id;
        take(&rest, SM_ROUND_UP(field(rest, 0, 1) + 1, 2)); /* its name */
        const sm_bytes resource = take_section(&rest);
        if (found)
            return resource;
        take(&rest, resource.size % 2);
    }
    return (sm_bytes){0};
}

/* A negative count of layers says that the first further channel is alpha. Deep documents keep
 * their layers, or just that fact, in tagged blocks. */
static bool has_transparency(sm_bytes rest) {
    bool found = field(take_section(&rest), 0, 1) & 0x80;
    take_section(&rest); /* the mask */
    while (!found && sm_has_at(rest, 0, "8BIM")) {
        const sm_bytes tag = take(&rest, 8), block = take_section(&rest);
        found = sm_has_at(tag, 4, "Mt") || (sm_has_at(tag, 4, "Lr") && field(block, 0, 1) & 0x80);
        take(&rest, -block.size % 4);
    }
    return found;
}

static bool is_known(const document *d) {
    const bool whole = d->depth == 8 || d->depth == 16;
    switch (d->mode) {
    case BITMAP:
        return d->depth == 1;
    case INDEXED:
        return d->depth == 8 && d->palette.size >= 3 * PALETTE_SIZE;
    case GREY:
    case RGB:
        return whole || d->depth == 32;
    default:
        return whole && (d->mode == CMYK || d->mode == DUOTONE || d->mode == LAB);
    }
}

static int clear_index(const document *d) {
    const sm_bytes index = find_resource(d->resources, CLEAR_INDEX);
    return d->mode == INDEXED && index.size >= 2 && field(index, 0, 2) < PALETTE_SIZE
               ? (int)field(index, 0, 2)
               : -1;
}

static bool open_document(document *d, sm_bytes file, sm_error *error) {
    sm_bytes rest = file;
    take(&rest, SECTIONS);
    d->palette = take_section(&rest);
    d->resources = take_section(&rest);
    d->layers = take_section(&rest);
    d->method = (int)field(take(&rest, 2), 0, 2);
    d->pixels = rest;
    d->mode = (int)field(file, MODE, 2);
    d->depth = (int)field(file, DEPTH, 2);
    d->channels = (int)field(file, CHANNELS, 2);
    const int colours = d->mode == CMYK ? 4 : d->mode == RGB || d->mode == LAB ? 3 : 1;
    const bool alpha = d->channels > colours && d->mode != BITMAP && d->mode != INDEXED &&
                       has_transparency(d->layers);
    d->stored = d->shape =
        (sm_shape){(int)SM_MIN(field(file, WIDTH, 4), INT32_MAX),
                   (int)SM_MIN(field(file, HEIGHT, 4), INT32_MAX), colours + alpha,
                   d->depth == 32   ? SM_F32
                   : d->depth == 16 ? SM_U16
                                    : SM_U8,
                   alpha};
    d->clear = clear_index(d);
    d->shape.alpha = alpha || d->clear >= 0;
    d->shape.channels = (colours > 1 || d->mode == INDEXED ? 3 : 1) + d->shape.alpha;
    if (field(file, VERSION, 2) != 2 && (rest.size == 0 || d->channels < colours))
        return sm_fail_damaged(error, "PSD");
    return (field(file, VERSION, 2) == 1 && is_known(d) && d->method <= PACKED) ||
           sm_fail(error, SM_UNSUPPORTED_FORMAT,
                   "this kind of Photoshop document cannot be read; save it as TIFF");
}

static bool needs_conversion(const document *d) {
    return d->mode == CMYK || d->mode == LAB;
}

/* The resolution is per inch, whichever unit it is to be shown in. */
static bool read_statements(const document *d, sm_header *header) {
    const sm_bytes profile = find_resource(d->resources, PROFILE),
                   resolution = find_resource(d->resources, RESOLUTION);
    if (!sm_buffer_append(&header->profile, profile.data, profile.size))
        return false;
    header->is_srgb = needs_conversion(d);
    sm_state_resolution(header, field(resolution, 0, 4) / 65536.0,
                        field(resolution, 8, 4) / 65536.0, SM_INCH);
    sm_read_exif(find_resource(d->resources, EXIF), header);
    return true;
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    document d;
    if (!open_document(&d, file, error))
        return false;
    if (sm_has_at(find_resource(d.resources, WRITER), 4, "\0"))
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the PSD has only a placeholder for its merged picture; save it with "
                       "Maximize Compatibility, or as TIFF");
    header->shape = d.shape;
    header->inks = d.mode == CMYK ? SM_INVERTED_INKS : SM_NO_INKS;
    header->density = 8 * LONGEST_RUN / 2;
    header->scratch = needs_conversion(&d) * sm_pixel_size(d.stored) *
                      SM_MIN((size_t)d.shape.width * d.shape.height, (size_t)1 << 50);
    return read_statements(&d, header) || sm_fail_memory(error);
}

/* PackBits. `to` has room for a run more than `size`. */
static bool unpack(uint8_t *to, size_t size, sm_bytes from) {
    size_t done = 0;
    while (done < size && from.size > 0) {
        const int code = *take(&from, 1).data;
        const sm_bytes data = take(&from, code < 128 ? code + 1 : code > 128);
        const size_t count = code > 128 ? data.size * (257 - code) : data.size;
        for (size_t i = 0; i < count; i++)
            to[done++] = data.data[code > 128 ? 0 : i];
    }
    return done >= size;
}

static void place_row(const document *d, uint8_t *to, int step, const uint8_t *from) {
    const int size = d->depth / 8;
    for (int x = 0; x < d->shape.width; x++, to += step) {
        if (d->mode == BITMAP)
            *to = from[x / 8] << x % 8 & 0x80 ? 0 : UINT8_MAX;
        else if (d->mode == INDEXED)
            for (int c = 0; c < 3; c++)
                to[c] = d->palette.data[c * PALETTE_SIZE + from[x]];
        else
            for (int i = 0; i < size; i++)
                to[i] = from[x * size + size - 1 - i];
        if (d->clear >= 0)
            to[3] = from[x] == d->clear ? 0 : UINT8_MAX;
    }
}

static bool read_planes(const document *d, const sm_image *to, const sm_cancel_token *cancel,
                        sm_error *error) {
    const size_t size = SM_CEIL_DIV((size_t)d->shape.width * d->depth, 8);
    sm_bytes rest = d->pixels;
    sm_bytes sizes =
        take(&rest, d->method == PACKED ? (size_t)2 * d->channels * d->shape.height : 0);
    uint8_t *row = calloc(size + LONGEST_RUN, 1);
    bool ok = row;
    for (int c = 0; c < d->stored.channels; c++) {
        for (int y = 0; ok && y < d->shape.height && !sm_is_cancelled(cancel); y++) {
            const sm_bytes from =
                take(&rest, d->method == RAW ? size : field(take(&sizes, 2), 0, 2));
            if ((ok = d->method == RAW ? from.size == size : unpack(row, size, from)))
                place_row(d, sm_row(to, y) + c * sm_dtype_size(d->shape.dtype),
                          sm_pixel_size(to->shape), d->method == RAW ? from.data : row);
        }
    }
    free(row);
    return ok || sm_fail_damaged(error, "PSD");
}

/* Photoshop stores what is not opaque as it looks on white. ImageMagick doesn't, which shows in
 * samples that are darker than their alpha would let them be. */
static bool lies_on_white(const sm_image *image, const sm_cancel_token *cancel) {
    const sm_shape s = image->shape;
    const double least = 0.98 * sm_dtype_peak(s.dtype);
    for (int y = 0; y < s.height && !sm_is_cancelled(cancel); y++) {
        const uint8_t *row = sm_row(image, y);
        for (int i = 0; i < s.width * s.channels; i += s.channels)
            for (int c = 0; c < sm_colours(s); c++)
                if (sm_sample(row, s.dtype, i + c) + sm_sample(row, s.dtype, i + s.channels - 1) <
                    least)
                    return false;
    }
    return true;
}

static void lift_off_white(const sm_image *image, const sm_cancel_token *cancel) {
    const sm_shape s = image->shape;
    const double peak = sm_dtype_peak(s.dtype);
    for (int y = 0; y < s.height && !sm_is_cancelled(cancel); y++) {
        uint8_t *row = sm_row(image, y);
        for (int i = 0; i < s.width * s.channels; i += s.channels) {
            const double alpha = sm_sample(row, s.dtype, i + s.channels - 1) / peak;
            for (int c = 0; alpha > 0 && alpha < 1 && c < sm_colours(s); c++) {
                const double value = peak - (peak - sm_sample(row, s.dtype, i + c)) / alpha;
                sm_set_sample(row, s.dtype, i + c, sm_saturated(value, s.dtype));
            }
        }
    }
}

static bool decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    (void)header;
    document d;
    sm_image stored = {0};
    bool ok = open_document(&d, file, error);
    const bool converts = ok && needs_conversion(&d) && to->shape.channels == d.shape.channels;
    ok = ok && (!converts || sm_image_alloc(&stored, d.stored, error)) &&
         read_planes(&d, converts ? &stored : to, cancel, error);
    if (ok && d.stored.alpha && d.mode != LAB && lies_on_white(converts ? &stored : to, cancel))
        lift_off_white(converts ? &stored : to, cancel);
    if (ok && converts && d.mode == CMYK)
        ok = sm_convert_to_srgb(to, &stored, true, find_resource(d.resources, PROFILE), cancel,
                                error);
    if (ok && d.mode == LAB)
        ok = sm_lab_to_srgb(to, &stored, false, cancel) || sm_fail_memory(error);
    sm_image_free(&stored);
    return ok;
}

const sm_codec sm_psd = {.name = "psd",
                         .title = "PSD",
                         .sandbox = SM_SANDBOXED,
                         .recognises = recognises,
                         .probe = probe,
                         .decode = decode};
