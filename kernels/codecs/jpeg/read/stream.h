/* A scan as the decoder's threads see it: lookup tables, and the bytes without their stuffing and
 * markers, cut into pieces. It compiles for the host too. */
#pragma once

#include "kernels/codecs/jpeg/frame.h"

SM_BEGIN_C

enum {
    SM_JPEG_LARGEST = 256 << 20, /* bytes, so that a position in bits fits an int */
    SM_JPEG_OVERREAD = 16,       /* bytes that may be read after a piece */
    SM_JPEG_FAST_BITS = 10,
};

/* Tables */

/* In the last kind, a progressive file's, one code can end the band of many blocks. */
typedef enum { SM_JPEG_DC, SM_JPEG_AC, SM_JPEG_BAND } sm_jpeg_table_kind;

/* What a code means: its length with the value after it | the size of that value << 5 | how far it
 * moves along the block << 9. */
enum { SM_JPEG_END_OF_BLOCK = 64, SM_JPEG_NO_CODE = 16 | 127 << 9 };

typedef struct {
    uint16_t fast[1 << SM_JPEG_FAST_BITS]; /* by a code's first bits; 0 if it is longer */
    uint16_t meanings[256];                /* of all codes, in their order */
    uint32_t limits[17]; /* by length: 16 bits that begin with a longer code are at least this */
    int32_t offsets[17]; /* by length: from a code to its index in `meanings` */
    uint32_t padding[2];
} sm_jpeg_table;

SM_SHARED uint16_t sm_jpeg_meaning(int length, int symbol, sm_jpeg_table_kind kind) {
    const int zeros = symbol >> 4;
    const bool ends = kind != SM_JPEG_DC && symbol % 16 == 0 && zeros < 15;
    const int size = ends && kind == SM_JPEG_BAND ? zeros : symbol % 16;
    return (uint16_t)((length + size) | size << 5 | (ends ? SM_JPEG_END_OF_BLOCK : zeros + 1) << 9);
}

/* False for a table that libjpeg refuses. */
bool sm_jpeg_code_is_sound(const sm_jpeg_code *given, sm_jpeg_table_kind kind);

/* Fills in one of `shares` parts of a table, which begins as zeros. */
SM_SHARED void sm_jpeg_fill_table(sm_jpeg_table *table, const sm_jpeg_code *given,
                                  sm_jpeg_table_kind kind, int share, int shares) {
    for (int length = 1, code = 0, index = 0; length <= 16; length++, code *= 2) {
        const int count = given->counts[length], spare = SM_JPEG_FAST_BITS - length;
        for (int i = share; i < count; i += shares)
            table->meanings[index + i] = sm_jpeg_meaning(length, given->symbols[index + i], kind);
        for (int i = share; spare >= 0 && i < count << spare; i += shares)
            table->fast[(code << spare) + i] =
                sm_jpeg_meaning(length, given->symbols[index + (i >> spare)], kind);
        code += count;
        index += count;
        if (share == 0) {
            table->offsets[length] = index - code;
            table->limits[length] = (uint32_t)code << (16 - length);
        }
    }
}

/* Bands */

/* What a scan of one component covers. It takes the blocks row by row, and leaves out those that
 * only fill an MCU. */
typedef struct {
    int component, first, last, shift; /* as its sm_jpeg_progressive_scan says */
    int columns, rows;                 /* of its blocks */
    int across, down, place;           /* its blocks in an MCU, and where they begin there */
    int mcus_across, mcu_blocks;
} sm_jpeg_band;

sm_jpeg_band sm_jpeg_band_of(const sm_jpeg_frame *f, const sm_jpeg_progressive_scan *scan,
                             int component);

/* The place of one of its blocks among all the frame's, which go MCU by MCU. */
SM_SHARED size_t sm_jpeg_block_at(const sm_jpeg_band *b, int x, int y) {
    const int mcu = (y >> (b->down - 1)) * b->mcus_across + (x >> (b->across - 1));
    return (size_t)mcu * b->mcu_blocks + b->place + (y & (b->down - 1)) * b->across +
           (x & (b->across - 1));
}

/* The stream */

typedef struct {
    const sm_jpeg_table *tables; /* DC and AC of each component; or a band's one */
    const uint32_t *words;
    const uint32_t *starts; /* of each restart interval in bytes, and then the stream's end, which
                               is 0 if a marker is missing */
    uint32_t intervals, blocks, interval_blocks;
    int luma_blocks, mcu_blocks, table_count;
    int piece_bits;    /* a piece has 1 << this many bytes */
    sm_jpeg_band band; /* all zero for a baseline scan */
} sm_jpeg_stream;

/* The code of the marker that must end an interval. */
SM_SHARED int sm_jpeg_marker_after(const sm_jpeg_stream *s, uint32_t interval) {
    enum { FIRST_RESTART = 0xd0, END_OF_IMAGE = 0xd9 };
    return interval + 1 < s->intervals ? FIRST_RESTART + (int)(interval % 8) : END_OF_IMAGE;
}

/* Fills in all but the pointers. False for a scan that is too large or too short, or has a table
 * that libjpeg refuses. */
bool sm_jpeg_plan_stream(const sm_jpeg_scan *scan, sm_jpeg_stream *stream);

/* The same for the first scan of a band, which has `size` bytes. */
sm_jpeg_stream sm_jpeg_plan_band(const sm_jpeg_band *band, int restart_interval, size_t size);

/* Pieces */

/* A piece belongs to one interval. Unless it is the last there, or empty, at least SM_JPEG_OVERREAD
 * bytes of that interval follow it. */
typedef struct {
    uint32_t start, end; /* in bits */
    uint32_t first;      /* the index of its interval's first piece */
    bool ends_interval, ends_stream;
} sm_jpeg_piece;

/* This numbering needs no sum over the intervals. It gives some of them a piece or two more than
 * they need; those come first, and are empty. */
SM_SHARED uint32_t sm_jpeg_first_piece(const sm_jpeg_stream *s, uint32_t interval) {
    return (s->starts[interval] >> s->piece_bits) + interval;
}

SM_SHARED uint32_t sm_jpeg_piece_count(const sm_jpeg_stream *s) {
    return s->starts[s->intervals] ? sm_jpeg_first_piece(s, s->intervals) : 0;
}

SM_SHARED sm_jpeg_piece sm_jpeg_piece_at(const sm_jpeg_stream *s, uint32_t index) {
    uint32_t own = 0, next = s->intervals;
    while (next - own > 1) {
        const uint32_t middle = (own + next) / 2;
        if (sm_jpeg_first_piece(s, middle) <= index)
            own = middle;
        else
            next = middle;
    }
    const int start = (int)s->starts[own], end = (int)s->starts[next], bits = s->piece_bits;
    const int later = (int)(sm_jpeg_first_piece(s, next) - 1 - index);
    const int place = (SM_MAX(end - start - SM_JPEG_OVERREAD, 0) >> bits) - later;
    const sm_jpeg_piece piece = {
        8 * (uint32_t)(start + (SM_MAX(place, 0) << bits)),
        8 * (uint32_t)(later == 0 ? end : start + (SM_MAX(place + 1, 0) << bits)),
        sm_jpeg_first_piece(s, own), later == 0, later == 0 && next == s->intervals};
    return piece;
}

SM_END_C
