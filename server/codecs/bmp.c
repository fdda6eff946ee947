/* BMP. stb_image reads all but those with runs, which many programs write for a palette. */
#include "server/codecs/bytes.h"
#include "server/codecs/stb.h"

/* Where the headers' fields lie. */
enum { PIXELS = 10, INFO = 14, WIDTH = 18, HEIGHT = 22, METHOD = 30, SPACE = 70, PROFILE = 126 };
enum { PLAIN, RUNS_8, RUNS_4, MASKED };
enum { END_OF_ROW, END, JUMP };

static uint32_t field(sm_bytes file, size_t at) {
    return sm_number_at(file, at, 4, false);
}

static uint32_t method_of(sm_bytes file) {
    return field(file, INFO) >= 40 ? field(file, METHOD) : PLAIN;
}

static bool has_runs(sm_bytes file) {
    return method_of(file) == RUNS_8 || method_of(file) == RUNS_4;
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
static bool read_runs(sm_bytes file, const sm_image *to) {
    const bool halves = method_of(file) == RUNS_4;
    const size_t width = to->shape.width, height = to->shape.height;
    painting p = {file, to, .palette = INFO + (size_t)field(file, INFO)};
    memset(to->data, 0, to->stride * height);
    for (size_t at = field(file, PIXELS); at + 2 <= file.size && p.y < height;) {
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

static bool decode(sm_bytes file, const sm_image *to, sm_error *error) {
    if (!has_runs(file))
        return sm_stb_decode(file, to, error);
    return read_runs(file, to) ||
           sm_fail(error, SM_DAMAGED_IMAGE, "the BMP ends early; send the whole file");
}

const sm_codec sm_bmp = {
    .name = "bmp", .title = "BMP", .recognises = recognises, .probe = probe, .decode = decode};
