/* The chunk structure of a PNG that is being read. */
#include <libdeflate.h>
#include <limits.h>

#include "kernels/base/bytes.h"
#include "server/codecs/png.h"

enum { FRAME = 12 }; /* a chunk's length, name and checksum */

typedef struct {
    const uint8_t *name;
    sm_bytes data;
} chunk;

/* False if the rest of the file is less than a whole chunk. */
static bool take_chunk(sm_bytes *rest, chunk *c) {
    if (rest->size < FRAME || sm_read_number(rest->data, 4, true) > rest->size - FRAME)
        return false;
    *c = (chunk){rest->data + 4, {rest->data + 8, sm_read_number(rest->data, 4, true)}};
    *rest = sm_skip(*rest, FRAME + c->data.size);
    return true;
}

static bool is(const chunk *c, const char *name) {
    return memcmp(c->name, name, 4) == 0;
}

static bool check(const chunk *c, sm_error *error) {
    return libdeflate_crc32(0, c->name, 4 + c->data.size) ==
               sm_read_number(c->data.data + c->data.size, 4, true) ||
           sm_fail(error, SM_DAMAGED_IMAGE,
                   "the PNG's %.4s chunk fails its checksum; send an undamaged file", c->name);
}

static bool cut_short(sm_error *error) {
    return sm_fail(error, SM_DAMAGED_IMAGE,
                   "the PNG ends before its pixels do; send the whole file");
}

static bool read_header(const chunk *c, sm_png_chunks *png, sm_error *error) {
    static const unsigned depths[] = {
        1 | 2 | 4 | 8 | 16, 0, 8 | 16, 1 | 2 | 4 | 8, 8 | 16, 0, 8 | 16};
    if (!is(c, "IHDR") || c->data.size != 13)
        return sm_fail(error, SM_DAMAGED_IMAGE, "the PNG does not begin with an IHDR chunk");
    const uint8_t *h = c->data.data;
    *png = (sm_png_chunks){.width = (int)SM_MIN(sm_read_number(h, 4, true), INT_MAX),
                           .height = (int)SM_MIN(sm_read_number(h + 4, 4, true), INT_MAX),
                           .depth = h[8],
                           .type = h[9],
                           .frames = 1,
                           .interlaced = h[12]};
    if (png->type >= SM_COUNT(depths) || (png->depth & (png->depth - 1)) ||
        !(depths[png->type] & png->depth) || h[10] || h[11] || h[12] > 1)
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the PNG's header is invalid (colour type %d, %d bits, methods %d, %d, %d)",
                       png->type, png->depth, h[10], h[11], h[12]);
    return check(c, error);
}

static sm_bytes *slot_for(const chunk *c, sm_png_chunks *png) {
    const struct {
        const char *name;
        sm_bytes *slot;
    } slots[] = {{"tRNS", &png->transparency}, {"eXIf", &png->exif},
                 {"pHYs", &png->resolution},   {"cICP", &png->code_points},
                 {"iCCP", &png->profile},      {"sRGB", &png->srgb},
                 {"gAMA", &png->gamma},        {"cHRM", &png->chromaticities}};
    for (int i = 0; i < SM_COUNT(slots); i++)
        if (is(c, slots[i].name))
            return slots[i].slot;
    return NULL;
}

/* A capital first letter says that the picture cannot be read without the chunk. */
static bool is_unknown_and_critical(const chunk *c) {
    return c->name[0] >= 'A' && c->name[0] <= 'Z' && !is(c, "IHDR") && !is(c, "PLTE") &&
           !is(c, "IDAT") && !is(c, "IEND");
}

/* A flaw in an optional chunk loses only that chunk. */
static bool note_chunk(const chunk *c, sm_png_chunks *png, sm_error *error) {
    if (is_unknown_and_critical(c))
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the PNG has an unknown critical chunk, %.4s; save it as a standard PNG",
                       c->name);
    sm_bytes *slot = slot_for(c, png);
    sm_error ignored;
    if (slot && !slot->data && check(c, &ignored))
        *slot = c->data;
    if (is(c, "acTL") && c->data.size == 8)
        png->frames = (int)SM_CLAMP(sm_read_number(c->data.data, 4, true), 1, INT_MAX);
    if (!is(c, "PLTE"))
        return true;
    png->palette = c->data;
    return check(c, error);
}

static bool reconcile(sm_png_chunks *png, sm_error *error) {
    const size_t key_size = png->type & SM_PNG_COLOUR ? 6 : 2;
    if (png->type & SM_PNG_INDEXED)
        return png->palette.size >= 3 ||
               sm_fail(error, SM_DAMAGED_IMAGE, "the PNG is indexed and has no palette");
    if (png->type & SM_PNG_ALPHA || png->transparency.size != key_size)
        png->transparency = (sm_bytes){0};
    return true;
}

/* Some writers put the EXIF data after the pixels. What fails its checksum there may be no chunk.
 */
static bool read_late_chunks(sm_bytes rest, sm_png_chunks *png, sm_error *error) {
    sm_error ignored;
    for (chunk c; take_chunk(&rest, &c) && !is(&c, "IEND");)
        if ((is(&c, "eXIf") || is_unknown_and_critical(&c)) && check(&c, &ignored) &&
            !note_chunk(&c, png, error))
            return false;
    return true;
}

bool sm_png_read_chunks(sm_bytes file, sm_png_chunks *png, sm_error *error) {
    sm_bytes rest = sm_skip(file, strlen(SM_PNG_SIGNATURE));
    chunk c;
    if (!take_chunk(&rest, &c))
        return cut_short(error);
    if (!read_header(&c, png, error))
        return false;
    while (!sm_has_at(rest, 4, "IDAT")) {
        if (!take_chunk(&rest, &c))
            return cut_short(error);
        if (!note_chunk(&c, png, error))
            return false;
    }
    png->data = rest;
    return read_late_chunks(rest, png, error) && reconcile(png, error);
}

bool sm_png_join_data(const sm_png_chunks *png, sm_buffer *to, const sm_cancel_token *cancel,
                      sm_error *error) {
    const size_t before = to->size;
    if (!sm_buffer_reserve(to, before + png->data.size))
        return sm_fail_memory(error);
    chunk c;
    for (sm_bytes rest = png->data; take_chunk(&rest, &c) && !is(&c, "IEND");) {
        const size_t number = png->is_frame && is(&c, "fdAT") ? SM_MIN(c.data.size, 4) : 0;
        if (!is(&c, "IDAT") && !number)
            continue;
        if (!sm_cancel_check(cancel, error) || !check(&c, error))
            return false;
        sm_buffer_append_uncached(to, c.data.data + number, c.data.size - number);
    }
    return to->size > before || cut_short(error);
}

bool sm_png_take_frame(sm_bytes *rest, const sm_png_chunks *png, sm_png_frame *frame,
                       sm_error *error) {
    enum { WIDTH = 4, HEIGHT = 8, LEFT = 12, TOP = 16, DISPOSAL = 24, BLENDS, SIZE };
    chunk c, next;
    do
        if (!take_chunk(rest, &c))
            return cut_short(error);
    while (!is(&c, "fcTL"));
    if (!check(&c, error))
        return false;
    const int64_t width = sm_number_at(c.data, WIDTH, 4, true),
                  height = sm_number_at(c.data, HEIGHT, 4, true),
                  left = sm_number_at(c.data, LEFT, 4, true),
                  top = sm_number_at(c.data, TOP, 4, true);
    if (c.data.size != SIZE || !width || !height || left + width > png->width ||
        top + height > png->height)
        return sm_fail(error, SM_DAMAGED_IMAGE, "a frame of the PNG lies outside its picture");
    *frame = (sm_png_frame){*png, (int)left, (int)top, c.data.data[DISPOSAL], c.data.data[BLENDS]};
    frame->png.width = (int)width;
    frame->png.height = (int)height;
    frame->png.is_frame = true;
    frame->png.data = *rest;
    while (!sm_has_at(*rest, 4, "fcTL") && take_chunk(rest, &next))
        continue;
    frame->png.data.size -= rest->size;
    return true;
}
