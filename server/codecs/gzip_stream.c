#include "server/codecs/gzip_stream.h"

#include <stdlib.h>

#include "kernels/base/bytes.h"

enum { WINDOW = 256 << 10, FORGET_AFTER = 4 << 20, GZIP_BITS = 16 + MAX_WBITS };

bool sm_is_gzip(sm_bytes file) {
    return sm_has_at(file, 0, "\x1f\x8b\x08");
}

size_t sm_peek_gzip(sm_bytes file, uint8_t *to, size_t size) {
    z_stream stream = {.next_in = file.data,
                       .avail_in = SM_MIN(file.size, WINDOW),
                       .next_out = to,
                       .avail_out = size};
    if (inflateInit2(&stream, GZIP_BITS) == Z_OK)
        inflate(&stream, Z_NO_FLUSH);
    inflateEnd(&stream);
    return size - stream.avail_out;
}

bool sm_gzip_stream_open(sm_gzip_stream *w, sm_bytes bytes, const sm_spool *source,
                         const sm_cancel_token *cancel, size_t room) {
    *w = (sm_gzip_stream){bytes, .inflating = sm_is_gzip(bytes), .source = source, .cancel = cancel,
                          .room = room};
    w->window = w->inflating ? malloc(WINDOW) : NULL;
    return !w->inflating || (w->window && inflateInit2(&w->stream, GZIP_BITS) == Z_OK);
}

void sm_gzip_stream_close(sm_gzip_stream *w) {
    inflateEnd(&w->stream);
    free(w->window);
}

static sm_bytes ahead(const sm_gzip_stream *w) {
    return (sm_bytes){w->bytes.data + w->at, SM_MIN(w->bytes.size - w->at, WINDOW)};
}

static void advance(sm_gzip_stream *w, size_t size) {
    w->at += size;
    w->unforgotten += size;
    if (w->unforgotten > FORGET_AFTER) {
        sm_spool_forget(w->source);
        w->unforgotten = 0;
    }
}

/* A file may be several gzip streams, and have anything after the last. */
static bool inflate_some(sm_gzip_stream *w) {
    const sm_bytes input = ahead(w);
    w->stream.next_in = input.data;
    w->stream.avail_in = input.size;
    const int status = inflate(&w->stream, Z_NO_FLUSH);
    advance(w, input.size - w->stream.avail_in);
    if (status != Z_STREAM_END)
        return status == Z_OK;
    w->ended = !sm_is_gzip(ahead(w));
    return inflateReset(&w->stream) == Z_OK;
}

bool sm_gzip_stream_next(sm_gzip_stream *w, sm_bytes *window) {
    if (!w->inflating) {
        *window = ahead(w);
        advance(w, window->size);
        return !sm_is_cancelled(w->cancel);
    }
    w->stream.next_out = w->window;
    w->stream.avail_out = WINDOW;
    while (!w->ended && w->stream.avail_out > 0)
        if (sm_is_cancelled(w->cancel) || !inflate_some(w))
            return false;
    *window = (sm_bytes){w->window, WINDOW - w->stream.avail_out};
    w->too_large = window->size > w->room;
    w->room -= SM_MIN(window->size, w->room);
    return !w->too_large;
}
