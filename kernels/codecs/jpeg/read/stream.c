#include "kernels/codecs/jpeg/read/stream.h"

/* Longer pieces take fewer rounds and so less of the device, but each round takes longer. */
enum { SHORT_PIECE_BITS = 6, LONG_PIECE_BITS = 7, LONG_FROM = 256 << 10 };

static bool is_sound(const sm_jpeg_code *given, bool dc) {
    int index = 0;
    for (int length = 1, code = 0; length <= 16; length++, code *= 2) {
        index += given->counts[length];
        code += given->counts[length];
        if (index > 256 || code >= 1 << length)
            return false;
    }
    while (dc && index > 0)
        if (given->symbols[--index] > 15)
            return false;
    return true;
}

bool sm_jpeg_plan_stream(const sm_jpeg_scan *scan, sm_jpeg_stream *stream) {
    const sm_jpeg_frame *f = &scan->frame;
    const int mcus = sm_jpeg_mcus(f);
    const int interval = f->restart_interval ? SM_MIN(f->restart_interval, mcus) : mcus;
    *stream = (sm_jpeg_stream){.intervals = SM_CEIL_DIV(mcus, interval),
                               .blocks = sm_jpeg_blocks(f),
                               .interval_blocks = interval * sm_jpeg_mcu_blocks(f),
                               .luma_blocks = f->across * f->down,
                               .mcu_blocks = sm_jpeg_mcu_blocks(f),
                               .piece_bits = scan->data.size < LONG_FROM ? SHORT_PIECE_BITS
                                                                         : LONG_PIECE_BITS};
    for (int c = 0; c < f->components; c++)
        if (!is_sound(&scan->codes[c][0], true) || !is_sound(&scan->codes[c][1], false))
            return false;
    /* A block takes at least two bits, so a shorter file can't be whole. */
    return scan->data.size <= SM_JPEG_LARGEST && scan->data.size > stream->blocks / 4;
}
