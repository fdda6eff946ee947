/* BMP, with any of the headers of Windows and OS/2. stb_image knows only some of them, and no runs.
 */
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "server/codecs/adapt.h"
#include "server/codecs/stated.h"

enum { FILE_HEADER = 14, PIXELS = 10 };

/* The sizes of the second header. OS/2's newer one may end anywhere from 16 to 64. */
enum { OLDEST = 12, SHORTEST_OS2 = 16, VERSION_3 = 56, LONGEST_OS2 = 64, VERSION_4 = 108 };

/* Where its fields lie, in all but the oldest. */
enum {
    WIDTH = 4,
    HEIGHT = 8,
    DEPTH = 14,
    METHOD = 16,
    RESOLUTION = 24,
    COLOURS = 32,
    MASKS = 40,
    SPACE = 56,
    ENDPOINTS = 60,
    GAMMAS = 96,
    PROFILE = 112
};

enum { PLAIN, RUNS_8, RUNS_4, MASKED, JPEG, PNG, MASKED_WITH_ALPHA, UNKNOWN, RUNS_24 };
enum { END_OF_ROW, END, JUMP };

typedef struct {
    sm_bytes info, pixels; /* the second header, and the rest of the file from the first pixel */
    sm_shape shape;
    bool from_top;
    int depth, method;
    uint32_t masks[4];
    uint8_t palette[256][3]; /* what the file lacks of it is black */
} bitmap;

static uint32_t field(sm_bytes bytes, size_t at) {
    return sm_number_at(bytes, at, 4, false);
}

/* An OS/2 array has a header of its own before its first bitmap. */
static size_t start_of(sm_bytes file) {
    return sm_has_at(file, 0, "BA") ? FILE_HEADER : 0;
}

static bool recognises(sm_bytes file) {
    return sm_has_at(file, start_of(file), "BM") && field(file, start_of(file) + FILE_HEADER) < 256;
}

static bool has_runs(const bitmap *b) {
    return b->method == RUNS_8 || b->method == RUNS_4 || b->method == RUNS_24;
}

static const sm_codec *inner_codec(const bitmap *b) {
    return b->method == JPEG ? &sm_jpeg : b->method == PNG ? &sm_png : NULL;
}

static void read_layout(bitmap *b) {
    const bool oldest = b->info.size == OLDEST;
    const int64_t width =
        oldest ? (int32_t)sm_number_at(b->info, 4, 2, false) : (int32_t)field(b->info, WIDTH);
    const int64_t height =
        oldest ? (int32_t)sm_number_at(b->info, 6, 2, false) : (int32_t)field(b->info, HEIGHT);
    b->shape = (sm_shape){(int)width, (int)SM_MIN(llabs(height), INT32_MAX), 3, SM_U8, false};
    b->from_top = height < 0;
    b->depth = (int)sm_number_at(b->info, oldest ? 10 : DEPTH, 2, false);
    b->method = (int)SM_MIN(field(b->info, METHOD), UNKNOWN);
    if (b->method == JPEG && b->depth == 24 && b->info.size <= LONGEST_OS2)
        b->method = RUNS_24; /* OS/2 has the same number for it */
}

/* Returns how many bytes of masks follow the header. Without masks, 32 bits may still have alpha.
 */
static size_t read_masks(bitmap *b, sm_bytes from_info) {
    static const uint32_t usual[2][4] = {{0x7c00, 0x3e0, 0x1f, 0},
                                         {0xff0000, 0xff00, 0xff, 0xff000000}};
    const bool masked = b->method == MASKED || b->method == MASKED_WITH_ALPHA;
    const size_t count = !masked                                                       ? 0
                         : b->method == MASKED_WITH_ALPHA || b->info.size >= VERSION_3 ? 4
                                                                                       : 3;
    for (size_t i = 0; i < count; i++)
        b->masks[i] = field(from_info, MASKS + 4 * i);
    if (!(b->masks[0] | b->masks[1] | b->masks[2]))
        memcpy(b->masks, usual[b->depth > 16], sizeof b->masks);
    b->shape.alpha = (b->depth == 16 || b->depth == 32) && b->masks[3] && !has_runs(b);
    b->shape.channels += b->shape.alpha;
    return masked && b->info.size < MASKS + 4 * count ? MASKS + 4 * count - b->info.size : 0;
}

/* Some writers leave the pixels' offset at 0, or forget the palette in it. */
static void read_palette(bitmap *b, sm_bytes file, size_t at) {
    const size_t entry = b->info.size == OLDEST ? 3 : 4, listed = field(b->info, COLOURS);
    size_t pixels = field(file, start_of(file) + PIXELS);
    if (pixels < at || (pixels == at && b->depth <= 8 && !inner_codec(b)))
        pixels = at + entry * (listed || b->depth > 8 ? listed : (size_t)1 << b->depth);
    pixels = SM_MIN(pixels, file.size);
    b->pixels = sm_skip(file, pixels);
    for (int i = 0; i < 256 && at + 3 <= pixels; i++, at += entry)
        for (int c = 0; c < 3; c++)
            b->palette[i][c] = file.data[at + 2 - c];
}

static bool is_known(const bitmap *b) {
    if (b->method == PLAIN && b->depth > 0 && 8 % b->depth == 0)
        return true;
    if (b->method == PLAIN || b->method == MASKED || b->method == MASKED_WITH_ALPHA)
        return b->depth == 16 || b->depth == 24 || b->depth == 32;
    return b->method != UNKNOWN;
}

static bool open_bitmap(bitmap *b, sm_bytes file, sm_error *error) {
    const size_t at = start_of(file) + FILE_HEADER, size = field(file, at);
    if ((size != OLDEST && size < SHORTEST_OS2) || at + size > file.size)
        return sm_fail_damaged(error, "BMP");
    *b = (bitmap){.info = {file.data + at, size}};
    read_layout(b);
    if (!is_known(b))
        return sm_fail(
            error, SM_UNSUPPORTED_FORMAT,
            "the BMP's compression or depth cannot be read; save it in 24 bits, or as PNG");
    read_palette(b, file, at + size + read_masks(b, sm_skip(file, at)));
    return !inner_codec(b) || inner_codec(b)->recognises(b->pixels) ||
           sm_fail_damaged(error, "BMP");
}

/* The endpoints should be XYZ, which add up to white. Most writers give x, y and z instead. */
static void read_calibration(sm_bytes info, sm_header *header) {
    sm_colour_space space = sm_srgb;
    sm_chromaticity *corners[] = {&space.primaries.red, &space.primaries.green,
                                  &space.primaries.blue};
    double white[3] = {0};
    for (size_t c = 0; c < 3; c++) {
        double xyz[3], sum = 0;
        for (size_t i = 0; i < 3; i++) {
            sum += xyz[i] = (int32_t)field(info, ENDPOINTS + 12 * c + 4 * i) / 0x1p30;
            white[i] += xyz[i];
        }
        if (sum < 0.01)
            return;
        *corners[c] = (sm_chromaticity){xyz[0] / sum, xyz[1] / sum};
        if (field(info, GAMMAS + 4 * c))
            space.curves[c] = (sm_curve){.gamma = field(info, GAMMAS + 4 * c) / 0x1p16};
    }
    const double sum = white[0] + white[1] + white[2];
    if (sum < 2.99 || sum > 3.01 || (white[1] > 0.999 && white[1] < 1.001))
        space.primaries.white = (sm_chromaticity){white[0] / sum, white[1] / sum};
    sm_state_colour(header, &space);
}

static bool read_statements(const bitmap *b, sm_bytes file, sm_header *header) {
    const size_t at = b->info.data - file.data + (size_t)field(b->info, PROFILE),
                 size = field(b->info, PROFILE + 4);
    sm_state_resolution(header, (int32_t)field(b->info, RESOLUTION),
                        (int32_t)field(b->info, RESOLUTION + 4), SM_METRE);
    if (b->info.size >= VERSION_4 && field(b->info, SPACE) == 0)
        read_calibration(b->info, header);
    const bool tagged =
        sm_has_at(b->info, SPACE, "DEBM") && at + size <= file.size && !header->profile.size;
    return !tagged || sm_buffer_append(&header->profile, file.data + at, size);
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    bitmap b;
    if (!open_bitmap(&b, file, error))
        return false;
    header->shape = b.shape;
    header->density = has_runs(&b) ? 0 : 8;
    if (inner_codec(&b) && !inner_codec(&b)->probe(b.pixels, header, error))
        return false;
    header->inks = SM_NO_INKS;
    return read_statements(&b, file, header) || sm_fail_memory(error);
}

static uint8_t *row_of(const bitmap *b, const sm_image *to, size_t y) {
    return sm_row(to, (int)(b->from_top ? y : to->shape.height - 1 - y));
}

/* Runs */

/* Pixel `i` of `data`, or of a run, whose bytes repeat. */
static void paint(const bitmap *b, uint8_t *to, const uint8_t *data, size_t i, bool run) {
    if (b->method == RUNS_24) {
        for (size_t c = 0; c < 3; c++)
            to[c] = data[(run ? 0 : 3 * i) + 2 - c];
    } else {
        const bool halves = b->method == RUNS_4;
        const int byte = data[run ? 0 : i >> halves];
        memcpy(to, b->palette[!halves ? byte : i % 2 ? byte & 15 : byte >> 4], 3);
    }
}

/* What the runs jump over is black. */
static bool read_runs(const bitmap *b, const sm_image *to, const sm_cancel_token *cancel) {
    const size_t width = to->shape.width, height = to->shape.height;
    const size_t bits = b->method == RUNS_4 ? 4 : b->method == RUNS_8 ? 8 : 24;
    size_t x = 0, y = 0, codes = 0;
    sm_blank(to, cancel);
    for (sm_bytes rest = b->pixels; rest.size >= 2 && y < height;) {
        const size_t run = rest.data[0], code = rest.data[1],
                     count = run           ? run
                             : code > JUMP ? code
                                           : 0;
        const size_t size = run            ? 1 + SM_CEIL_DIV(bits, 8)
                            : code == JUMP ? 4
                                           : 2 + 2 * SM_CEIL_DIV(count * bits, 16);
        if (size > rest.size || (++codes % 1024 == 0 && sm_is_cancelled(cancel)))
            return false;
        for (size_t i = 0; i < count && x < width; i++, x++)
            paint(b, row_of(b, to, y) + 3 * x, rest.data + (run ? 1 : 2), i, run);
        if (count == 0) {
            x = code == JUMP ? x + rest.data[2] : 0;
            y += code == JUMP ? rest.data[3] : code == END ? height : 1;
        }
        rest = sm_skip(rest, size);
    }
    return y + (x >= width) >= height;
}

/* Rows */

/* A mask's highest 8 bits, and the sample that each of their values stands for. */
typedef struct {
    int shift;
    uint32_t mask;
    uint8_t samples[256];
} channel;

/* Fewer than 8 bits are repeated, so that white stays white. */
static void make_channel(channel *c, uint32_t mask) {
    const int top = mask ? 32 - __builtin_clz(mask) : 0,
              bits = mask ? SM_MIN(top - __builtin_ctz(mask), 8) : 0;
    *c = (channel){.shift = top - bits, .mask = mask >> (top - bits)};
    for (int value = 0; bits && value < 1 << bits; value++)
        for (int place = 8; place > 0; place -= bits)
            c->samples[value] |= value << place >> bits;
}

SM_INLINE void unmask_row(const channel *channels, int count, uint8_t *restrict to,
                          const uint8_t *from, int size, int width) {
    for (int x = 0; x < width; x++, from += size) {
        uint32_t pixel = 0;
        memcpy(&pixel, from, size);
        for (int c = 0; c < count; c++)
            *to++ = channels[c].samples[pixel >> channels[c].shift & channels[c].mask];
    }
}

static void read_row(const bitmap *b, const channel *channels, uint8_t *to, const uint8_t *from) {
    const int depth = b->depth, width = b->shape.width;
    if (depth <= 8)
        for (int bit = 0; bit < width * depth; bit += depth, to += 3)
            memcpy(to, b->palette[from[bit / 8] >> (8 - depth - bit % 8) & ((1U << depth) - 1)], 3);
    else if (depth == 16)
        unmask_row(channels, b->shape.channels, to, from, 2, width);
    else if (depth == 24)
        unmask_row(channels, 3, to, from, 3, width);
    else
        unmask_row(channels, b->shape.channels, to, from, 4, width);
}

/* The last row may lack its padding. */
static bool read_rows(const bitmap *b, const sm_image *to, const sm_cancel_token *cancel) {
    const size_t height = to->shape.height,
                 used = SM_CEIL_DIV((size_t)to->shape.width * b->depth, 8),
                 stride = SM_ROUND_UP(used, 4);
    if (stride * (height - 1) + used > b->pixels.size)
        return false;
    channel channels[4];
    for (int c = 0; c < 4; c++)
        make_channel(&channels[c], b->masks[c]);
    for (size_t y = 0; y < height && !sm_is_cancelled(cancel); y++)
        read_row(b, channels, row_of(b, to, y), b->pixels.data + y * stride);
    if (b->method == PLAIN && to->shape.alpha)
        sm_reveal(to, cancel);
    return true;
}

static bool decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    bitmap b;
    if (!open_bitmap(&b, file, error))
        return false;
    if (inner_codec(&b))
        return inner_codec(&b)->decode(b.pixels, header, to, cancel, error);
    return (has_runs(&b) ? read_runs : read_rows)(&b, to, cancel) || sm_fail_damaged(error, "BMP");
}

const sm_codec sm_bmp = {.name = "bmp",
                         .title = "BMP",
                         .sandbox = SM_SANDBOXED,
                         .recognises = recognises,
                         .probe = probe,
                         .decode = decode};
