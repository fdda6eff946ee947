#include "kernels/codecs/jpeg/read/stream.h"

/* Longer pieces take fewer rounds and so less of the device, but each round takes longer. */
enum { SHORT_PIECE_BITS = 6, LONG_PIECE_BITS = 7, LONG_FROM = 256 << 10 };

bool sm_jpeg_code_is_sound(const sm_jpeg_code *given, sm_jpeg_table_kind kind) {
    int index = 0;
    for (int length = 1, code = 0; length <= 16; length++, code *= 2) {
        index += given->counts[length];
        code += given->counts[length];
        if (index > 256 || code >= 1 << length)
            return false;
    }
    while (kind == SM_JPEG_DC && index > 0)
        if (given->symbols[--index] > 15)
            return false;
    return true;
}

sm_jpeg_band sm_jpeg_band_of(const sm_jpeg_frame *f, const sm_jpeg_progressive_scan *scan,
                             int component) {
    const int across = component ? 1 : f->across, down = component ? 1 : f->down;
    return (sm_jpeg_band){.component = component,
                          .first = scan->first,
                          .last = scan->last,
                          .shift = scan->shift,
                          .columns = SM_CEIL_DIV(f->width, 8 * f->across / across),
                          .rows = SM_CEIL_DIV(f->height, 8 * f->down / down),
                          .across = across,
                          .down = down,
                          .place = component ? f->across * f->down + component - 1 : 0,
                          .mcus_across = sm_jpeg_mcus_across(f),
                          .mcu_blocks = sm_jpeg_mcu_blocks(f)};
}

static sm_jpeg_stream stream_of(int mcus, int mcu_blocks, int restart_interval, size_t size) {
    const int interval = restart_interval ? SM_MIN(restart_interval, mcus) : mcus;
    return (sm_jpeg_stream){.intervals = SM_CEIL_DIV(mcus, interval),
                            .blocks = mcus * mcu_blocks,
                            .interval_blocks = interval * mcu_blocks,
                            .mcu_blocks = mcu_blocks,
                            .piece_bits = size < LONG_FROM ? SHORT_PIECE_BITS : LONG_PIECE_BITS};
}

bool sm_jpeg_plan_stream(const sm_jpeg_scan *scan, sm_jpeg_stream *stream) {
    const sm_jpeg_frame *f = &scan->frame;
    *stream =
        stream_of(sm_jpeg_mcus(f), sm_jpeg_mcu_blocks(f), f->restart_interval, scan->data.size);
    stream->luma_blocks = f->across * f->down;
    stream->table_count = 2 * f->components;
    for (int c = 0; c < f->components; c++)
        if (!sm_jpeg_code_is_sound(&scan->codes[c][0], SM_JPEG_DC) ||
            !sm_jpeg_code_is_sound(&scan->codes[c][1], SM_JPEG_AC))
            return false;
    /* A block takes at least two bits, so a shorter file can't be whole. */
    return scan->data.size <= SM_JPEG_LARGEST && scan->data.size > stream->blocks / 4;
}

sm_jpeg_stream sm_jpeg_plan_band(const sm_jpeg_band *band, int restart_interval, size_t size) {
    sm_jpeg_stream stream = stream_of(band->columns * band->rows, 1, restart_interval, size);
    stream.table_count = 1;
    stream.band = *band;
    return stream;
}
