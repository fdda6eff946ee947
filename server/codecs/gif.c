/* A GIF as it looks once a frame has been drawn. giflib gives the indices, and stops when a frame
 * is full. */
#include <gif_lib.h>
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "server/codecs/codec.h"

enum { EXTENSION = 0x21, FRAME = 0x2c, OPAQUE = -1 };

typedef struct {
    int frames, width, height;
    int clear;      /* the first transparent index up to the page, or OPAQUE */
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
static outline survey(sm_bytes file, int page) {
    outline o = {0, field(file, 6, 2), field(file, 8, 2), OPAQUE, 0};
    for (size_t at = 13 + palette_size(field(file, 10, 1)); at < file.size; at++) {
        const uint8_t kind = file.data[at];
        if (kind != EXTENSION && kind != FRAME)
            break;
        if (kind == EXTENSION && field(file, at + 1, 1) == GRAPHICS_EXT_FUNC_CODE &&
            o.frames <= page && (o.frames == 0 || o.clear == OPAQUE))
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
    const outline o = survey(file, header->page);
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

static bool find_frame(GifFileType *gif, GraphicsControlBlock *control) {
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    *control = (GraphicsControlBlock){.TransparentColor = OPAQUE};
    while (DGifGetRecordType(gif, &type) && type == EXTENSION_RECORD_TYPE) {
        GifByteType *block = NULL;
        int code;
        bool ok = DGifGetExtension(gif, &code, &block);
        if (ok && block && code == GRAPHICS_EXT_FUNC_CODE)
            DGifExtensionToGCB(block[0], block + 1, control);
        while (ok && block)
            ok = DGifGetExtensionNext(gif, &block);
        if (!ok)
            return false;
    }
    return type == IMAGE_DESC_RECORD_TYPE && DGifGetImageHeader(gif) && gif->Image.Width > 0;
}

typedef struct {
    GifFileType *gif;
    const sm_image *to;
    int clear; /* the outline's, which gives the picture alpha */
    const sm_cancel_token *cancel;
} canvas;

/* An index beyond the palette is black. */
static void paint(const canvas *c, int x, int y, const ColorMapObject *palette, int index,
                  bool clear) {
    uint8_t *pixel = sm_row(c->to, y) + x * c->to->shape.channels;
    const GifColorType colour =
        palette && index < palette->ColorCount ? palette->Colors[index] : (GifColorType){0};
    pixel[0] = colour.Red;
    pixel[1] = colour.Green;
    pixel[2] = colour.Blue;
    if (c->clear != OPAQUE)
        pixel[3] = clear ? 0 : UINT8_MAX;
}

static void paint_background(const canvas *c, GifImageDesc area) {
    const sm_shape s = c->to->shape;
    const int right = SM_MIN(area.Left + area.Width, s.width), left = SM_MIN(area.Left, right),
              bottom = SM_MIN(area.Top + area.Height, s.height);
    for (int x = left; area.Top < bottom && x < right; x++)
        paint(c, x, area.Top, c->gif->SColorMap,
              c->clear == OPAQUE ? c->gif->SBackGroundColor : c->clear, true);
    for (int y = area.Top + 1; y < bottom && !sm_is_cancelled(c->cancel); y++)
        memcpy(sm_row(c->to, y) + left * s.channels, sm_row(c->to, area.Top) + left * s.channels,
               (size_t)(right - left) * s.channels);
}

/* What lies below shows through the index `clear`, unless this is the first frame. */
static bool read_frame(const canvas *c, int clear, bool is_first) {
    static const struct { int first, step; } passes[] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}};
    const GifImageDesc f = c->gif->Image;
    const ColorMapObject *palette = f.ColorMap ? f.ColorMap : c->gif->SColorMap;
    const int width = SM_MIN(f.Width, c->to->shape.width - f.Left);
    GifPixelType *indices = calloc(f.Width, 1);
    bool ok = indices && palette;
    for (int pass = f.Interlace; pass < (f.Interlace ? SM_COUNT(passes) : 1); pass++) {
        for (int y = passes[pass].first; ok && y < f.Height; y += passes[pass].step) {
            ok = DGifGetLine(c->gif, indices, f.Width) && !sm_is_cancelled(c->cancel);
            for (int x = 0; f.Top + y < c->to->shape.height && x < width; x++)
                if (is_first || indices[x] != clear)
                    paint(c, f.Left + x, f.Top + y, palette, indices[x], indices[x] == clear);
        }
    }
    free(indices);
    return ok;
}

static bool skip_frame(GifFileType *gif) {
    GifByteType *block = NULL;
    int size;
    bool ok = DGifGetCode(gif, &size, &block);
    while (ok && block)
        ok = DGifGetCodeNext(gif, &block);
    return ok;
}

/* An earlier frame that is taken away again need not be drawn. */
static bool play_up_to(const canvas *c, int page) {
    paint_background(c, (GifImageDesc){.Width = c->to->shape.width, .Height = c->to->shape.height});
    for (int i = 0; i <= page; i++) {
        GraphicsControlBlock control;
        if (!find_frame(c->gif, &control))
            return false;
        const int disposal = i < page ? control.DisposalMode : DISPOSE_DO_NOT;
        if (disposal == DISPOSE_BACKGROUND)
            paint_background(c, c->gif->Image);
        if (!(disposal == DISPOSE_BACKGROUND || disposal == DISPOSE_PREVIOUS
                  ? skip_frame(c->gif)
                  : read_frame(c, page ? control.TransparentColor : c->clear, i == 0)))
            return false;
    }
    return true;
}

static bool decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    source from = {.rest = file, .cancel = cancel};
    const canvas c = {DGifOpen(&from, read_bytes, NULL), to, survey(file, header->page).clear,
                      cancel};
    const bool ok = c.gif && play_up_to(&c, header->page);
    DGifCloseFile(c.gif, NULL);
    return ok || sm_fail_damaged(error, "GIF");
}

const sm_codec sm_gif = {.name = "gif",
                         .title = "GIF",
                         .sandbox = SM_SANDBOXED,
                         .recognises = recognises,
                         .probe = probe,
                         .decode = decode};
