/* One thread's share of the entropy decoding. It compiles for the host too, where it is fuzzed.
 *
 * The stream is cut into pieces, and each is decoded from a guess at its entry state. Huffman codes
 * fall into step by themselves, so a piece's exit state is usually right even when its entry was
 * not; pieces are decoded again from their predecessors' exits until nothing changes
 * (Weissenberger and Schmidt, arXiv:2111.09219). The last pass writes the coefficients and trusts
 * none of this: it checks every state and every count.
 *
 * The bytes are a stranger's. Every symbol takes at least one bit and a piece ends at a bit of
 * the stream, which bounds the loop and the reads. Writes are checked against the block count.
 */
#pragma once

#include "kernels/codecs/jpeg/read/stream.h"

/* Bits into the next piece | block of the MCU << 5 | index in the block << 8. An interval begins
 * at 0. */
typedef uint32_t sm_jpeg_state;

/* What pieces add up to. */
typedef struct {
    uint32_t blocks;
    uint32_t dc[SM_JPEG_COMPONENTS]; /* sums of differences; only the low 16 bits count */
} sm_jpeg_counts;

SM_SHARED sm_jpeg_counts sm_jpeg_add(sm_jpeg_counts a, sm_jpeg_counts b, int sign) {
    a.blocks += (uint32_t)sign * b.blocks;
    for (int c = 0; c < SM_JPEG_COMPONENTS; c++)
        a.dc[c] += (uint32_t)sign * b.dc[c];
    return a;
}

/* A position in the stream, and the words from there on. */
typedef struct {
    uint32_t at, high, low;
    uint32_t ahead; /* in the file's byte order, so that nothing waits for it to load */
} sm_jpeg_reader;

#ifdef __CUDA_ARCH__
#define SM_JPEG_LOAD(word) __ldg(word)
#define SM_JPEG_SWAP(word) __byte_perm(word, 0, 0x0123)
#else
#define SM_JPEG_LOAD(word) (*(word))
#define SM_JPEG_SWAP(word) __builtin_bswap32(word)
#endif

SM_SHARED sm_jpeg_reader sm_jpeg_reader_at(const uint32_t *words, uint32_t at) {
    words += at / 32;
    const sm_jpeg_reader r = {at, SM_JPEG_SWAP(SM_JPEG_LOAD(words)),
                              SM_JPEG_SWAP(SM_JPEG_LOAD(words + 1)), SM_JPEG_LOAD(words + 2)};
    return r;
}

SM_SHARED uint32_t sm_jpeg_peek(const sm_jpeg_reader *r) {
#ifdef __CUDA_ARCH__
    return __funnelshift_l(r->low, r->high, r->at);
#else
    return (uint32_t)(((uint64_t)r->high << 32 | r->low) << (r->at & 31) >> 32);
#endif
}

/* `to` is less than 32 bits on. */
SM_SHARED void sm_jpeg_move(sm_jpeg_reader *r, const uint32_t *words, uint32_t to) {
    if ((to ^ r->at) & 32) {
        r->high = r->low;
        r->low = SM_JPEG_SWAP(r->ahead);
        r->ahead = SM_JPEG_LOAD(words + to / 32 + 2);
    }
    r->at = to;
}

/* `window` holds the next 32 bits. */
SM_SHARED uint32_t sm_jpeg_look_up(const sm_jpeg_table *table, uint32_t window) {
    const uint32_t meaning = table->fast[window >> (32 - SM_JPEG_FAST_BITS)];
    if (meaning)
        return meaning;
    const uint32_t bits = window >> 16;
    int length = SM_JPEG_FAST_BITS + 1;
    for (int i = SM_JPEG_FAST_BITS + 1; i <= 16; i++)
        length += bits >= table->limits[i];
    if (length > 16)
        return SM_JPEG_NO_CODE;
    return table->meanings[((bits >> (16 - length)) + (uint32_t)table->offsets[length]) & 255];
}

/* The signed value in the `size` bits after a code. */
SM_SHARED uint32_t sm_jpeg_value(uint32_t window, uint32_t length, uint32_t size) {
    const uint32_t bits = window << length, value = bits >> 1 >> (31 - size);
    const uint32_t is_negative = (bits >> 31) - 1; /* as a mask, since no branch could foresee it */
    return value + (is_negative & (1 - (1U << size)));
}

/* The blocks whose band a code ends, its own among them. */
SM_SHARED uint32_t sm_jpeg_ended_blocks(uint32_t window, uint32_t length, uint32_t size) {
    return 1U << size | (window >> (32 - length) & ((1U << size) - 1));
}

/* sm_jpeg_walk for the first scan of a band. Its state counts from the band's first coefficient. */
SM_SHARED bool sm_jpeg_walk_band(const sm_jpeg_stream *s, sm_jpeg_piece piece, sm_jpeg_state *state,
                                 sm_jpeg_counts *counts, int16_t *coefficients) {
    const sm_jpeg_band *b = &s->band;
    const bool last = piece.ends_interval;
    const uint32_t limit = last ? piece.end : UINT32_MAX, width = b->last - b->first + 1;
    sm_jpeg_reader r = sm_jpeg_reader_at(s->words, piece.start + (*state & 31));
    uint32_t k = *state >> 8, blocks = counts ? counts->blocks : 0;
    bool sound = true;
    while (r.at < piece.end) {
        const uint32_t window = sm_jpeg_peek(&r), meaning = sm_jpeg_look_up(s->tables, window);
        const uint32_t length = meaning & 31, size = meaning >> 5 & 15;
        if (r.at + length > limit)
            break;
        const bool ends = meaning >> 9 >= SM_JPEG_END_OF_BLOCK, stores = !ends && size > 0;
        k += meaning >> 9;
        if (coefficients) {
            sound &= meaning != SM_JPEG_NO_CODE && blocks < s->blocks && (!stores || k <= width);
            if (sound && stores)
                coefficients[sm_jpeg_block_at(b, (int)blocks % b->columns,
                                              (int)blocks / b->columns) *
                                 SM_JPEG_BLOCK +
                             b->first + k - 1] =
                    (int16_t)sm_jpeg_value(window, length - size, size);
        }
        if (k >= width) {
            k = 0;
            blocks += ends ? sm_jpeg_ended_blocks(window, length, size) : 1;
        }
        sm_jpeg_move(&r, s->words, r.at + length);
    }
    if (counts)
        counts->blocks = blocks;
    *state = last ? 0 : (r.at - piece.end) | k << 8;
    return sound && (!last || (k == 0 && piece.end - r.at < 8));
}

/* Decodes a piece from `*state`, and leaves its exit state there. `counts`, unless it is NULL, goes
 * on from what it holds. With `coefficients` too, those are written in zigzag order from block
 * `counts->blocks` on, and the return value says whether all was well. */
SM_SHARED bool sm_jpeg_walk(const sm_jpeg_stream *s, sm_jpeg_piece piece, sm_jpeg_state *state,
                            sm_jpeg_counts *counts, int16_t *coefficients) {
    if (s->band.first)
        return sm_jpeg_walk_band(s, piece, state, counts, coefficients);
    const bool last = piece.ends_interval;
    const uint32_t limit = last ? piece.end : UINT32_MAX;
    sm_jpeg_reader r = sm_jpeg_reader_at(s->words, piece.start + (*state & 31));
    uint32_t k = *state >> 8;
    int block = (int)(*state >> 5 & 7);
    sm_jpeg_counts t = {0, {0}};
    bool sound = true;
    if (counts)
        t = *counts;
    while (r.at < piece.end) {
        const int component = SM_MAX(0, block - s->luma_blocks + 1);
        const uint32_t window = sm_jpeg_peek(&r);
        const uint32_t meaning = sm_jpeg_look_up(&s->tables[2 * component + (k > 0)], window);
        const uint32_t length = meaning & 31, size = meaning >> 5 & 15;
        if (r.at + length > limit)
            break; /* the padding at an interval's end */
        uint32_t value = sm_jpeg_value(window, length - size, size);
        if (k == 0) {
            t.dc[0] += component == 0 ? value : 0;
            t.dc[1] += component == 1 ? value : 0;
            t.dc[2] += component == 2 ? value : 0;
            value = component == 0 ? t.dc[0] : component == 1 ? t.dc[1] : t.dc[2];
        }
        const bool stores = k == 0 || size > 0;
        k += meaning >> 9;
        if (coefficients) {
            sound &= meaning != SM_JPEG_NO_CODE && t.blocks < s->blocks &&
                     (!stores || k <= SM_JPEG_BLOCK);
            if (sound && stores)
                coefficients[(size_t)t.blocks * SM_JPEG_BLOCK + k - 1] = (int16_t)value;
        }
        if (k >= SM_JPEG_BLOCK) {
            k = 0;
            t.blocks++;
            block = block + 1 == s->mcu_blocks ? 0 : block + 1;
        }
        sm_jpeg_move(&r, s->words, r.at + length);
    }
    if (counts)
        *counts = t;
    *state = last ? 0 : (r.at - piece.end) | (uint32_t)block << 5 | k << 8;
    return sound && (!last || (k == 0 && piece.end - r.at < 8));
}

/* What the earlier passes say of a piece. The counts are sums from the stream's start: up to its
 * interval, up to itself, and up to the next piece. */
typedef struct {
    sm_jpeg_state entry, exit;
    sm_jpeg_counts origin, before, after;
} sm_jpeg_claim;

/* The last pass over a piece. If every piece passes, the coefficients are those that decoding from
 * the start would give. */
SM_SHARED bool sm_jpeg_write_piece(const sm_jpeg_stream *s, sm_jpeg_piece piece,
                                   const sm_jpeg_claim *claim, int16_t *coefficients) {
    sm_jpeg_counts counts = sm_jpeg_add(claim->before, claim->origin, -1);
    const sm_jpeg_counts in_interval = sm_jpeg_add(claim->after, claim->origin, -1);
    sm_jpeg_state state = claim->entry;
    counts.blocks = claim->before.blocks;
    bool sound = sm_jpeg_walk(s, piece, &state, &counts, coefficients) && state == claim->exit &&
                 counts.blocks == claim->after.blocks;
    for (int c = 0; c < SM_JPEG_COMPONENTS; c++)
        sound &= counts.dc[c] == in_interval.dc[c];
    if (piece.ends_stream)
        return sound && counts.blocks == s->blocks;
    return sound && (!piece.ends_interval || in_interval.blocks == s->interval_blocks);
}
