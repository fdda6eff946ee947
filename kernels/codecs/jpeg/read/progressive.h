/* A progressive file's index, and one thread's share of its decoding. It compiles for the host too.
 *
 * A band's first scan falls into step as a baseline scan does (huffman.h). A scan that refines it
 * cannot, since the bits that a block takes there depend on which of its coefficients are not zero
 * already. So the host walks the scans of such bands, with one bit for each coefficient, and notes
 * where each block begins (index.c). A thread then reads its own block from all of them. The host
 * has checked every code that it will meet.
 *
 * The host also takes the DC, which is a few per cent of a file and falls into step badly. */
#pragma once

#include "kernels/base/cancel.h"
#include "kernels/codecs/jpeg/read/huffman.h"
#include "kernels/codecs/jpeg/read/pixels.h"

SM_BEGIN_C

/* The most that an index holds for each block, besides the scans' bytes and tables. */
enum { SM_JPEG_INDEX_BYTES = 50 };

/* Added to the start of a block that has no code of its own, since an earlier one ended its band.
 */
#define SM_JPEG_ENDED (1U << 31)

/* An AC scan. Its parts are given as offsets from the start of the index. */
typedef struct {
    sm_jpeg_band band;
    bool refines;
    int restart_interval;
    uint32_t table;
    uint32_t starts;     /* of its blocks, in bits; 0 if the device is to find them */
    uint32_t data, size; /* in that case as in a baseline file; otherwise unstuffed */
} sm_jpeg_indexed_scan;

/* The beginning of a block of memory that holds all that the device needs of a file. */
typedef struct {
    sm_jpeg_frame frame;
    uint32_t dc; /* of each block, as int16_t */
    int count;
    sm_jpeg_indexed_scan scans[SM_JPEG_MOST_SCANS];
} sm_jpeg_index;

#define SM_JPEG_PART(type, index, offset) ((type *)((uint8_t *)(index) + (offset)))

/* Fills an empty buffer with the index. False if the file is not sound to the last bit, if memory
 * has run out or if the token has fired; the caller frees the buffer either way. */
bool sm_jpeg_make_index(const sm_jpeg_script *script, sm_buffer *to, const sm_cancel_token *cancel);

/* A bit for each coefficient of a band. */
SM_SHARED uint64_t sm_jpeg_band_mask(int first, int last) {
    return (UINT64_MAX >> (63 - last)) & (UINT64_MAX << first);
}

SM_SHARED int sm_jpeg_lowest_bit(uint64_t bits) {
#ifdef __CUDA_ARCH__
    return __ffsll(bits) - 1;
#else
    return __builtin_ctzll(bits);
#endif
}

/* The lowest of the bits, after passing over so many; 0 if there are no more. */
SM_SHARED uint64_t sm_jpeg_bit_after(uint64_t bits, uint32_t passed) {
    for (; passed > 0; passed--)
        bits &= bits - 1;
    return bits & -bits;
}

/* A block as its scans are read. */
typedef struct {
    int16_t *zigzag;
    uint64_t nonzero;
    const sm_jpeg_table *table;
    const uint32_t *words;
    sm_jpeg_reader reader;
} sm_jpeg_block;

/* Returns the next code's meaning, and gives the value after it. */
SM_SHARED uint32_t sm_jpeg_take_code(sm_jpeg_block *b, uint32_t *value) {
    const uint32_t window = sm_jpeg_peek(&b->reader), meaning = sm_jpeg_look_up(b->table, window);
    const uint32_t length = meaning & 31, size = meaning >> 5 & 15;
    *value = size ? sm_jpeg_value(window, length - size, size) : 0;
    sm_jpeg_move(&b->reader, b->words, b->reader.at + length);
    return meaning;
}

SM_SHARED void sm_jpeg_set_coefficient(sm_jpeg_block *b, int k, uint32_t value) {
    b->zigzag[k] = (int16_t)value;
    b->nonzero |= (uint64_t)(value != 0) << k;
}

SM_SHARED void sm_jpeg_begin_band(sm_jpeg_block *b, const sm_jpeg_band *band) {
    for (int k = band->first - 1; k < band->last;) {
        uint32_t value;
        k += (int)(sm_jpeg_take_code(b, &value) >> 9);
        if (k <= band->last)
            sm_jpeg_set_coefficient(b, k, value << band->shift);
    }
}

/* Each of these coefficients takes a bit, which may move it further from zero. */
SM_SHARED void sm_jpeg_correct(sm_jpeg_block *b, uint64_t coefficients, int shift) {
    for (; coefficients; coefficients &= coefficients - 1) {
        int16_t *own = &b->zigzag[sm_jpeg_lowest_bit(coefficients)];
        const int step = (int)(sm_jpeg_peek(&b->reader) >> 31 << shift);
        *own = (int16_t)(*own + (*own < 0 ? -step : step));
        sm_jpeg_move(&b->reader, b->words, b->reader.at + 1);
    }
}

/* A code passes over some of the zeros, and may make the next one 1 or -1. */
SM_SHARED void sm_jpeg_refine_band(sm_jpeg_block *b, const sm_jpeg_band *band, bool ended) {
    uint64_t rest = sm_jpeg_band_mask(band->first, band->last);
    while (rest && !ended) {
        uint32_t value;
        const uint32_t advance = sm_jpeg_take_code(b, &value) >> 9;
        if (advance == SM_JPEG_END_OF_BLOCK)
            break;
        const uint64_t reached = sm_jpeg_bit_after(rest & ~b->nonzero, advance - 1);
        sm_jpeg_correct(b, rest & b->nonzero & (reached - 1), band->shift);
        sm_jpeg_set_coefficient(b, sm_jpeg_lowest_bit(reached), value << band->shift);
        rest &= -(reached << 1);
    }
    sm_jpeg_correct(b, rest & b->nonzero, band->shift);
}

/* Gives a block of zeros what the DC and the indexed scans hold of it. */
SM_SHARED void sm_jpeg_read_block(const sm_jpeg_index *index, int block, int16_t *zigzag) {
    const sm_jpeg_place at = sm_jpeg_place_of(&index->frame, block);
    sm_jpeg_block b = {zigzag, 0, NULL, NULL, {0, 0, 0, 0}};
    zigzag[0] = SM_JPEG_PART(const int16_t, index, index->dc)[block];
    for (const sm_jpeg_indexed_scan *s = index->scans; s < index->scans + index->count; s++) {
        const sm_jpeg_band band = s->band;
        if (!s->starts || band.component != at.component || at.x >= band.columns ||
            at.y >= band.rows)
            continue;
        const uint32_t start =
            SM_JPEG_PART(const uint32_t, index, s->starts)[at.y * band.columns + at.x];
        b.table = SM_JPEG_PART(const sm_jpeg_table, index, s->table);
        b.words = SM_JPEG_PART(const uint32_t, index, s->data);
        b.reader = sm_jpeg_reader_at(b.words, start & ~SM_JPEG_ENDED);
        if (s->refines)
            sm_jpeg_refine_band(&b, &band, start & SM_JPEG_ENDED);
        else if (!(start & SM_JPEG_ENDED))
            sm_jpeg_begin_band(&b, &band);
    }
}

SM_END_C
