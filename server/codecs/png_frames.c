/* A PNG's picture: the one that every reader shows, or a later frame of its animation. */
#include "kernels/base/bytes.h"
#include "kernels/primitives/layers.h"
#include "server/codecs/adapt.h"
#include "server/codecs/png.h"

static sm_image part_under(const sm_png_frame *frame, sm_image canvas) {
    canvas.data = sm_row(&canvas, frame->top) + frame->left * sm_pixel_size(canvas.shape);
    canvas.shape.width = frame->png.width;
    canvas.shape.height = frame->png.height;
    return canvas;
}

static void lay(const sm_image *part, const sm_image *pixels, bool blends,
                const sm_cancel_token *cancel) {
    const sm_layers l = {*part, *part, .above = *pixels, .opacity = 1, .replaces = !blends};
    for (int y = 0; y < part->shape.height && !sm_is_cancelled(cancel); y++)
        for (int x = 0; x < part->shape.width; x++)
            sm_lay_pixel(&l, x, y);
}

static bool draw(const sm_png_frame *frame, const sm_image *part, const sm_cancel_token *cancel,
                 sm_error *error) {
    sm_image pixels;
    const bool ok = sm_image_alloc(&pixels, part->shape, error) &&
                    sm_png_read_pixels(&frame->png, &pixels, cancel, error);
    if (ok)
        lay(part, &pixels, frame->blends, cancel);
    sm_image_free(&pixels);
    return ok;
}

/* An earlier frame that is taken away again need not be drawn. */
static bool play_up_to(int page, sm_bytes file, const sm_png_chunks *png, const sm_image *to,
                       const sm_cancel_token *cancel, sm_error *error) {
    sm_bytes rest = sm_skip(file, strlen(SM_PNG_SIGNATURE));
    sm_blank(to, cancel);
    for (int i = 0; i <= page; i++) {
        sm_png_frame frame;
        if (!sm_cancel_check(cancel, error) || !sm_png_take_frame(&rest, png, &frame, error))
            return false;
        const sm_image part = part_under(&frame, *to);
        if (i < page && frame.disposal == SM_PNG_CLEAR)
            sm_blank(&part, cancel);
        else if ((i == page || frame.disposal != SM_PNG_UNDO) &&
                 !draw(&frame, &part, cancel, error))
            return false;
    }
    return true;
}

bool sm_png_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    sm_png_chunks png;
    return sm_png_read_chunks(file, &png, error) &&
           (header->page > 0 ? play_up_to(header->page, file, &png, to, cancel, error)
                             : sm_png_read_pixels(&png, to, cancel, error));
}
