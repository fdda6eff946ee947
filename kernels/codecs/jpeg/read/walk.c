/* Each code waits for the one before, so these loops are as quick as that chain is short. The bits
 * are therefore loaded from the place of the code before, while that one is being looked up; and an
 * inner loop takes the usual codes with few instructions. */
#include "kernels/codecs/jpeg/read/walk.h"

#include <endian.h>
#include <string.h>

enum {
    LOADED = 57,
    LONGEST_CODE = 16,
    LARGEST_VALUE = 14,
    SLOW_BITS = 64 - SM_JPEG_FAST_BITS
}; /* bits */

SM_INLINE uint64_t load(const uint8_t *bytes, uint32_t at) {
    uint64_t bits;
    memcpy(&bits, bytes + at / 8, sizeof bits);
    return be64toh(bits) << at % 8;
}

/* Moves on, and returns the bits there: enough for a code, though not for the value after it. */
SM_INLINE uint64_t pass(const uint8_t *bytes, uint32_t *at, uint32_t length) {
    const uint64_t early = load(bytes, *at);
    *at += length;
    return __builtin_expect(length <= LOADED - LONGEST_CODE, 1) ? early << length
                                                                : load(bytes, *at);
}

/* Takes a code that is no coefficient's. */
SM_INLINE bool end_band(sm_jpeg_walker *w, uint32_t meaning) {
    const uint32_t window = (uint32_t)(load(w->bytes, w->at) >> 32);
    w->ended = sm_jpeg_ended_blocks(window, meaning & 31, meaning >> 5 & 15) - 1;
    w->at += meaning & 31;
    return meaning != SM_JPEG_NO_CODE;
}

/* A difference has up to 31 bits with its code, so each takes a load of its own. */
SM_INLINE bool read_dc(sm_jpeg_walker *w, const sm_jpeg_table *table, int shift, uint32_t *sum,
                       int16_t *dc) {
    const uint32_t window = (uint32_t)(load(w->bytes, w->at) >> 32);
    if (!table) {
        *dc = (int16_t)((uint32_t)*dc | window >> 31 << shift);
        return ++w->at <= w->end;
    }
    const uint32_t meaning = sm_jpeg_look_up(table, window);
    const uint32_t length = meaning & 31, size = meaning >> 5 & 15;
    *sum += sm_jpeg_value(window, length - size, size);
    *dc = (int16_t)(*sum << shift);
    w->at += length;
    return meaning != SM_JPEG_NO_CODE && w->at <= w->end && (int32_t)*sum == (int16_t)*sum;
}

/* Where a scan has one component, each block is an MCU. */
bool sm_jpeg_walk_dc(sm_jpeg_walker *walker, const sm_jpeg_dc_scan *s, int first, int count,
                     int16_t *dc) {
    sm_jpeg_walker w = *walker;
    for (int mcu = first; mcu < first + count; mcu++) {
        for (int c = 0; c < s->count; c++) {
            const sm_jpeg_band *b = &s->bands[c];
            int16_t *own =
                dc + (s->count == 1 ? sm_jpeg_block_at(b, mcu % s->columns, mcu / s->columns)
                                    : (size_t)mcu * b->mcu_blocks + b->place);
            for (int left = s->count == 1 ? 1 : b->across * b->down; left > 0; left--)
                if (!read_dc(&w, s->refines ? NULL : &s->tables[c], b->shift, &walker->dc[c],
                             own++))
                    return false;
        }
    }
    walker->at = w.at;
    return true;
}

void sm_jpeg_begin_ac(sm_jpeg_ac_scan *to, const sm_jpeg_indexed_scan *scan,
                      const sm_jpeg_table *table) {
    to->band = scan->band;
    to->refines = scan->refines;
    to->table = table;
    for (int i = 0; i < SM_COUNT(to->moves); i++) {
        const int length = table->fast[i] & 31, size = table->fast[i] >> 5 & 15,
                  move = table->fast[i] >> 9;
        const bool is_usual = size > 0 && move < SM_JPEG_END_OF_BLOCK &&
                              size <= (scan->refines ? 1 : LARGEST_VALUE - scan->band.shift);
        to->moves[i] = scan->refines ? (is_usual ? 1 << (move - 1) : 0)
                       : is_usual    ? move
                                     : SM_JPEG_BLOCK;
        to->lengths[i] = (int8_t)(length - scan->refines * move);
    }
}

/* A value that is shifted out of 16 bits might pass for zero, so it is refused. */
SM_INLINE bool begin_block(sm_jpeg_walker *w, const sm_jpeg_ac_scan *s, uint64_t *nonzero) {
    const uint32_t last = s->band.last;
    uint64_t bits = load(w->bytes, w->at);
    for (uint32_t k = s->band.first - 1, next; k < last;) {
        for (; (next = k + s->moves[bits >> SLOW_BITS]) < last; k = next) {
            const uint32_t length = (uint8_t)s->lengths[bits >> SLOW_BITS];
            *nonzero |= (uint64_t)1 << next;
            bits = load(w->bytes, w->at) << length;
            w->at += length;
        }
        const uint32_t meaning = sm_jpeg_look_up(s->table, (uint32_t)(bits >> 32));
        const uint32_t size = meaning >> 5 & 15;
        if ((k += meaning >> 9) > last)
            return meaning >> 9 >= SM_JPEG_END_OF_BLOCK && end_band(w, meaning);
        if (size + s->band.shift > LARGEST_VALUE)
            return false;
        *nonzero |= (uint64_t)(size > 0) << k;
        bits = pass(w->bytes, &w->at, meaning & 31);
    }
    return true;
}

/* `passed` is 1 << a number of the bits. Returns the next one after those; or 0, as it does for 0.
 */
SM_INLINE uint64_t bit_after(uint64_t bits, uint64_t passed, bool has_bmi2) {
#ifdef __x86_64__
    if (has_bmi2) {
        __asm__("pdep %1, %2, %0" : "=r"(bits) : "r"(bits), "r"(passed));
        return bits;
    }
#endif
    (void)has_bmi2;
    return passed ? sm_jpeg_bit_after(bits, sm_jpeg_lowest_bit(passed)) : 0;
}

/* After a code comes a bit for each coefficient that it passes and that is not zero. */
SM_INLINE bool refine_block(sm_jpeg_walker *w, const sm_jpeg_ac_scan *s, uint64_t whole,
                            uint64_t *nonzero, bool has_bmi2) {
    const uint64_t known = *nonzero & whole;
    uint64_t zeros = whole & ~known, bits = load(w->bytes, w->at), reached;
    for (uint32_t k = s->band.first - 1;;) {
        while ((reached = bit_after(zeros, s->moves[bits >> SLOW_BITS], has_bmi2))) {
            const uint32_t length = s->lengths[bits >> SLOW_BITS] - k;
            k = sm_jpeg_lowest_bit(reached);
            *nonzero |= reached;
            zeros &= ~(reached ^ (reached - 1));
            bits = pass(w->bytes, &w->at, length + k);
        }
        if (k == (uint32_t)s->band.last)
            return true;
        const uint32_t meaning = sm_jpeg_look_up(s->table, (uint32_t)(bits >> 32));
        const uint32_t size = meaning >> 5 & 15, move = meaning >> 9, before = k;
        if (move >= SM_JPEG_END_OF_BLOCK) {
            const bool sound = end_band(w, meaning);
            w->at += __builtin_popcountll(known >> (k + 1));
            return sound;
        }
        if (size > 1 || !(reached = bit_after(zeros, 1U << (move - 1), has_bmi2)))
            return false;
        k = sm_jpeg_lowest_bit(reached);
        *nonzero |= size * reached;
        zeros &= ~(reached ^ (reached - 1));
        bits = pass(w->bytes, &w->at, (meaning & 31) + k - before - move);
    }
}

/* It works on copies, which can stay in registers. */
SM_INLINE bool walk_ac(sm_jpeg_walker *walker, const sm_jpeg_ac_scan *s, int count,
                       uint64_t *nonzero, uint32_t *starts, bool has_bmi2) {
    const uint64_t refined = s->refines ? sm_jpeg_band_mask(s->band.first, s->band.last) : 0;
    sm_jpeg_walker w = *walker;
    for (int i = 0; i < count && w.at <= w.end; i++) {
        uint64_t own = nonzero[i];
        starts[i] = w.at | (w.ended ? SM_JPEG_ENDED : 0);
        if (w.ended) {
            w.ended--;
            w.at += __builtin_popcountll(own & refined);
        } else if (!(refined ? refine_block(&w, s, refined, &own, has_bmi2)
                             : begin_block(&w, s, &own))) {
            return false;
        }
        nonzero[i] = own;
    }
    *walker = w;
    return w.at <= w.end;
}

#ifdef __x86_64__
__attribute__((target("bmi,bmi2,popcnt"))) static bool
walk_ac_with_bmi2(sm_jpeg_walker *w, const sm_jpeg_ac_scan *scan, int count, uint64_t *nonzero,
                  uint32_t *starts) {
    return walk_ac(w, scan, count, nonzero, starts, true);
}
#endif

bool sm_jpeg_walk_ac(sm_jpeg_walker *w, const sm_jpeg_ac_scan *scan, int count, uint64_t *nonzero,
                     uint32_t *starts) {
#ifdef __x86_64__
    /* Before Zen 3, AMD's pdep takes hundreds of cycles. */
    if (__builtin_cpu_supports("bmi2") && !__builtin_cpu_is("amdfam17h"))
        return walk_ac_with_bmi2(w, scan, count, nonzero, starts);
#endif
    return walk_ac(w, scan, count, nonzero, starts, false);
}
