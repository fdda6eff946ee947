/* A GIF's first frame. giflib gives its indices, and stops when the frame is full. */
#include <gif_lib.h>
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "server/codecs/codec.h"

enum { EXTENSION = 0x21, FRAME = 0x2c, OPAQUE = -1 };

typedef struct {
    int frames, width, height;
    int clear;      /* the transparent index, or OPAQUE */
    size_t profile; /* where the blocks of an ICC profile begin, or 0 */
} outline;

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, "GIF87a") || sm_has_at(file, 0, "GIF89a");
}

static int field(sm_bytes file, size_t at, int size) {
    return (int)sm_number_at(file, at, size, false);
}

static size_t palette_size(int flags) {
    return flags & 0x80 ? 6U << (flags & 7) : 0;
}

/* The picture grows to hold a first frame that reaches beyond it, as in browsers. */
static outline survey(sm_bytes file) {
    outline o = {0, field(file, 6, 2), field(file, 8, 2), OPAQUE, 0};
    for (size_t at = 13 + palette_size(field(file, 10, 1)); at < file.size; at++) {
        const uint8_t kind = file.data[at];
        if (kind != EXTENSION && kind != FRAME)
            break;
        if (kind == EXTENSION && field(file, at + 1, 1) == GRAPHICS_EXT_FUNC_CODE && o.frames == 0)
            o.clear = field(file, at + 3, 1) & 1 ? field(file, at + 6, 1) : OPAQUE;
        if (sm_has_at(file, at, "!\xff\vICCRGBG1012"))
            o.profile = at + 14;
        if (kind == FRAME && o.frames++ == 0) {
            o.width = SM_MAX(o.width, field(file, at + 1, 2) + field(file, at + 5, 2));
            o.height = SM_MAX(o.height, field(file, at + 3, 2) + field(file, at + 7, 2));
        }
        at += kind == FRAME ? 11 + palette_size(field(file, at + 9, 1)) : 2;
        while (at < file.size && file.data[at] > 0)
            at += 1 + file.data[at];
    }
    return o;
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    const outline o = survey(file);
    header->shape =
        (sm_shape){o.width, o.height, 3 + (o.clear != OPAQUE), SM_U8, o.clear != OPAQUE};
    header->frames = o.frames;
    for (size_t at = o.profile, size; at && (size = field(file, at, 1)) && at + size < file.size;
         at += 1 + size)
        if (!sm_buffer_append(&header->profile, file.data + at + 1, size))
            return sm_fail_memory(error);
    return o.frames > 0 || sm_fail_damaged(error, "GIF");
}

typedef struct {
    sm_bytes rest;
    const sm_cancel_token *cancel;
    unsigned reads;
} source;

/* A file may end without the empty block that should follow its last pixel. */
static int read_bytes(GifFileType *gif, GifByteType *to, int wanted) {
    source *from = gif->UserData;
    sm_bytes *rest = &from->rest;
    if (++from->reads % 256 == 0 && sm_is_cancelled(from->cancel))
        rest->size = 0;
    const size_t size = SM_MIN(rest->size, (size_t)wanted);
    memset(to, 0, wanted);
    memcpy(to, rest->data, size);
    *rest = sm_skip(*rest, size);
    return wanted == 1 ? 1 : (int)size;
}

static bool find_frame(GifFileType *gif) {
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    while (DGifGetRecordType(gif, &type) && type == EXTENSION_RECORD_TYPE) {
        GifByteType *block = NULL;
        int code;
        bool ok = DGifGetExtension(gif, &code, &block);
        while (ok && block)
            ok = DGifGetExtensionNext(gif, &block);
        if (!ok)
            return false;
    }
    return type == IMAGE_DESC_RECORD_TYPE && DGifGetImageDesc(gif) && gif->Image.Width > 0;
}

/* An index beyond the palette is black. */
static void paint(uint8_t *pixel, const ColorMapObject *palette, int index, int clear) {
    const GifColorType colour =
        palette && index < palette->ColorCount ? palette->Colors[index] : (GifColorType){0};
    pixel[0] = colour.Red;
    pixel[1] = colour.Green;
    pixel[2] = colour.Blue;
    if (clear != OPAQUE)
        pixel[3] = index == clear ? 0 : UINT8_MAX;
}

static void paint_background(const GifFileType *gif, const sm_image *to, int clear,
                             const sm_cancel_token *cancel) {
    for (int x = 0; x < to->shape.width; x++)
        paint(to->data + x * to->shape.channels, gif->SColorMap,
              clear == OPAQUE ? gif->SBackGroundColor : clear, clear);
    for (int y = 1; y < to->shape.height && !sm_is_cancelled(cancel); y++)
        memcpy(sm_row(to, y), to->data, sm_row_size(to->shape));
}

static bool read_frame(GifFileType *gif, const sm_image *to, int clear,
                       const sm_cancel_token *cancel) {
    static const struct { int first, step; } passes[] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}};
    const GifImageDesc f = gif->Image;
    const ColorMapObject *palette = f.ColorMap ? f.ColorMap : gif->SColorMap;
    GifPixelType *indices = calloc(f.Width, 1);
    bool ok = indices && palette && f.Left + f.Width <= to->shape.width &&
              f.Top + f.Height <= to->shape.height;
    for (int pass = f.Interlace; pass < (f.Interlace ? SM_COUNT(passes) : 1); pass++) {
        for (int y = passes[pass].first; ok && y < f.Height; y += passes[pass].step) {
            ok = DGifGetLine(gif, indices, f.Width) && !sm_is_cancelled(cancel);
            for (int x = 0; x < f.Width; x++)
                paint(sm_row(to, f.Top + y) + (f.Left + x) * to->shape.channels, palette,
                      indices[x], clear);
        }
    }
    free(indices);
    return ok;
}

static bool decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    (void)header;
    const int clear = survey(file).clear;
    source from = {.rest = file, .cancel = cancel};
    GifFileType *gif = DGifOpen(&from, read_bytes, NULL);
    bool ok = gif && find_frame(gif);
    if (ok) {
        paint_background(gif, to, clear, cancel);
        ok = read_frame(gif, to, clear, cancel);
    }
    DGifCloseFile(gif, NULL);
    return ok || sm_fail_damaged(error, "GIF");
}

const sm_codec sm_gif = {
    .name = "gif", .title = "GIF", .recognises = recognises, .probe = probe, .decode = decode};
