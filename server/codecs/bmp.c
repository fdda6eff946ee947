/* BMP. stb_image reads those without a palette. It knows no runs, and for an index beyond the
 * palette it would put what its stack holds into the picture. */
#include "server/codecs/adapt.h"
#include "server/codecs/bytes.h"
#include "server/codecs/stb.h"

/* Where the headers' fields lie. */
enum { PIXELS = 10, INFO = 14, WIDTH = 18, HEIGHT = 22, METHOD = 30, SPACE = 70, PROFILE = 126 };
enum { PLAIN, RUNS_8, RUNS_4, MASKED };
enum { END_OF_ROW, END, JUMP };
enum { OLDEST_INFO = 12 }; /* its size; it has sides of 16 bits, and colours of 3 bytes */

static uint32_t field(sm_bytes file, size_t at) {
    return sm_number_at(file, at, 4, false);
}

static uint32_t method_of(sm_bytes file) {
    return field(file, INFO) >= 40 ? field(file, METHOD) : PLAIN;
}

static bool has_runs(sm_bytes file) {
    return method_of(file) == RUNS_8 || method_of(file) == RUNS_4;
}

static size_t depth_of(sm_bytes file) {
    return sm_number_at(file, field(file, INFO) == OLDEST_INFO ? 24 : 28, 2, false);
}

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, "BM") && field(file, INFO) < 256;
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    enum { VERSION_5 = 124 };
    if (method_of(file) > MASKED)
        return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                       "the BMP's compression cannot be read; save it without that, or as PNG");
    if (has_runs(file))
        header->shape =
            (sm_shape){(int)field(file, WIDTH), (int)field(file, HEIGHT), 3, SM_U8, false};
    else if (!sm_stb_probe(file, header, error))
        return false;
    const size_t at = INFO + (size_t)field(file, PROFILE), size = field(file, PROFILE + 4);
    const bool tagged =
        field(file, INFO) == VERSION_5 && sm_has_at(file, SPACE, "DEBM") && at + size <= file.size;
    return !tagged || sm_buffer_append(&header->profile, file.data + at, size) ||
           sm_fail_memory(error);
}

typedef struct {
    sm_bytes file;
    const sm_image *to;
    size_t palette, x, y; /* from the bottom */
} painting;

static void paint(painting *p, size_t index) {
    const sm_shape shape = p->to->shape;
    const uint32_t colour = field(p->file, p->palette + 4 * index);
    for (int c = 0; c < 3 && p->x < (size_t)shape.width && p->y < (size_t)shape.height; c++)
        sm_row(p->to, shape.height - 1 - (int)p->y)[3 * p->x + c] =
            (uint8_t)(colour >> (16 - 8 * c));
    p->x++;
}

/* What the runs jump over is black. */
static bool read_runs(sm_bytes file, const sm_image *to, const sm_watch *watch) {
    const bool halves = method_of(file) == RUNS_4;
    const size_t width = to->shape.width, height = to->shape.height;
    painting p = {file, to, .palette = INFO + (size_t)field(file, INFO)};
    sm_blank(to, watch);
    for (size_t at = field(file, PIXELS);
         at + 2 <= file.size && p.y < height && (at % 64 || !sm_watch_is_over(watch));) {
        const int run = file.data[at], code = file.data[at + 1],
                  count = run           ? run
                          : code > JUMP ? code
                                        : 0;
        const size_t size = run ? 0 : code == JUMP ? 2 : SM_ROUND_UP((count + halves) >> halves, 2);
        const uint8_t *data = file.data + at + 2;
        if ((at += 2 + size) > file.size)
            return false;
        for (int i = 0; i < count && p.x < width; i++) {
            const int byte = run ? code : data[i >> halves];
            paint(&p, !halves ? byte : i % 2 ? byte & 15 : byte >> 4);
        }
        if (count == 0) {
            p.x = code == JUMP ? p.x + data[0] : 0;
            p.y += code == JUMP ? data[1] : code == END ? height : 1;
        }
    }
    return p.y + (p.x >= width) >= height;
}

/* An index beyond the palette is black. The last row may lack its padding. */
static bool read_indices(sm_bytes file, const sm_image *to, const sm_watch *watch) {
    const size_t depth = depth_of(file), width = to->shape.width, height = to->shape.height;
    const size_t palette = INFO + field(file, INFO), pixels = field(file, PIXELS);
    const size_t used = SM_CEIL_DIV(width * depth, 8), stride = SM_ROUND_UP(used, 4);
    const bool oldest = field(file, INFO) == OLDEST_INFO;
    const bool from_top = !oldest && (int32_t)field(file, HEIGHT) < 0;
    if (depth == 0 || 8 % depth || pixels <= palette ||
        pixels + stride * (height - 1) + used > file.size)
        return false;
    uint8_t colours[256][3] = {0};
    for (size_t i = 0, at = palette; i < 256 && at + 3 <= pixels; i++, at += oldest ? 3 : 4)
        for (int c = 0; c < 3; c++)
            colours[i][c] = file.data[at + 2 - c];
    for (size_t y = 0; y < height && !sm_watch_is_over(watch); y++) {
        const uint8_t *from = file.data + pixels + y * stride;
        uint8_t *row = sm_row(to, (int)(from_top ? y : height - 1 - y));
        for (size_t bit = 0; bit < width * depth; bit += depth, row += 3)
            memcpy(row, colours[from[bit / 8] >> (8 - depth - bit % 8) & ((1U << depth) - 1)], 3);
    }
    return true;
}

static bool decode(sm_bytes file, const sm_image *to, const sm_watch *watch, sm_error *error) {
    if (!has_runs(file) && depth_of(file) >= 16)
        return sm_stb_decode(file, to, watch, error);
    return (has_runs(file) ? read_runs : read_indices)(file, to, watch) ||
           sm_fail_damaged(error, "BMP");
}

const sm_codec sm_bmp = {
    .name = "bmp", .title = "BMP", .recognises = recognises, .probe = probe, .decode = decode};
