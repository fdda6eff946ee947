/* Each code waits for the one before, so these loops are as quick as that chain is short. The bits
 * are therefore loaded from the place of the code before, while that one is being looked up. */
#include "kernels/codecs/jpeg/read/walk.h"

#include <endian.h>
#include <string.h>

enum { LOADED = 57, LONGEST_CODE = 16 }; /* bits */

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

bool sm_jpeg_walk_dc(sm_jpeg_walker *w, const sm_jpeg_band *band, const sm_jpeg_table *table,
                     int16_t *dc) {
    const uint32_t window = (uint32_t)(load(w->bytes, w->at) >> 32);
    if (!table) {
        *dc = (int16_t)((uint32_t)*dc | window >> 31 << band->shift);
        return ++w->at <= w->end;
    }
    const uint32_t meaning = sm_jpeg_look_up(table, window);
    const uint32_t length = meaning & 31, size = meaning >> 5 & 15;
    const uint32_t sum = w->dc[band->component] += sm_jpeg_value(window, length - size, size);
    *dc = (int16_t)(sum << band->shift);
    w->at += length;
    return meaning != SM_JPEG_NO_CODE && w->at <= w->end && (int32_t)sum == (int16_t)sum;
}

/* A value that is shifted out of 16 bits might pass for zero, so it is refused. */
SM_INLINE bool begin_block(sm_jpeg_walker *w, const sm_jpeg_band *band, const sm_jpeg_table *table,
                           uint64_t *nonzero) {
    uint64_t bits = load(w->bytes, w->at);
    for (uint32_t k = band->first - 1; k < (uint32_t)band->last;) {
        const uint32_t meaning = sm_jpeg_look_up(table, (uint32_t)(bits >> 32));
        const uint32_t size = meaning >> 5 & 15;
        if ((k += meaning >> 9) > (uint32_t)band->last)
            return meaning >> 9 >= SM_JPEG_END_OF_BLOCK && end_band(w, meaning);
        if (size + band->shift > 14)
            return false;
        *nonzero |= (uint64_t)(size > 0) << k;
        bits = pass(w->bytes, &w->at, meaning & 31);
    }
    return true;
}

SM_INLINE uint64_t bit_after(uint64_t bits, uint32_t passed, bool has_bmi2) {
#ifdef __x86_64__
    if (has_bmi2) {
        __asm__("pdep %1, %2, %0" : "=r"(bits) : "r"(bits), "r"((uint64_t)1 << passed));
        return bits;
    }
#endif
    (void)has_bmi2;
    return sm_jpeg_bit_after(bits, passed);
}

/* After a code comes a bit for each coefficient that it passes and that is not zero. */
SM_INLINE bool refine_block(sm_jpeg_walker *w, const sm_jpeg_band *band, const sm_jpeg_table *table,
                            uint64_t *nonzero, bool has_bmi2) {
    const uint64_t whole = sm_jpeg_band_mask(band->first, band->last), known = *nonzero & whole;
    uint64_t zeros = whole & ~known, bits = load(w->bytes, w->at);
    for (uint32_t k = band->first - 1; k < (uint32_t)band->last;) {
        const uint32_t meaning = sm_jpeg_look_up(table, (uint32_t)(bits >> 32));
        const uint32_t size = meaning >> 5 & 15, advance = meaning >> 9;
        if (advance >= SM_JPEG_END_OF_BLOCK) {
            const bool sound = end_band(w, meaning);
            w->at += __builtin_popcountll(known >> (k + 1));
            return sound;
        }
        const uint64_t reached = bit_after(zeros, advance - 1, has_bmi2);
        if (!reached || size > 1)
            return false;
        const uint32_t next = sm_jpeg_lowest_bit(reached);
        *nonzero |= (uint64_t)size << next;
        zeros &= -(reached << 1);
        bits = pass(w->bytes, &w->at, (meaning & 31) - k - advance + next);
        k = next;
    }
    return true;
}

/* It works on copies, which can stay in registers. */
SM_INLINE bool walk_ac(sm_jpeg_walker *walker, const sm_jpeg_indexed_scan *scan,
                       const sm_jpeg_table *table, int count, uint64_t *nonzero, uint32_t *starts,
                       bool has_bmi2) {
    const sm_jpeg_band band = scan->band;
    const uint64_t refined = scan->refines ? sm_jpeg_band_mask(band.first, band.last) : 0;
    sm_jpeg_walker w = *walker;
    for (int i = 0; i < count && w.at <= w.end; i++) {
        uint64_t own = nonzero[i];
        starts[i] = w.at | (w.ended ? SM_JPEG_ENDED : 0);
        if (w.ended) {
            w.ended--;
            w.at += __builtin_popcountll(own & refined);
        } else if (!(refined ? refine_block(&w, &band, table, &own, has_bmi2)
                             : begin_block(&w, &band, table, &own))) {
            return false;
        }
        nonzero[i] = own;
    }
    *walker = w;
    return w.at <= w.end;
}

#ifdef __x86_64__
__attribute__((target("bmi,bmi2,popcnt"))) static bool
walk_ac_with_bmi2(sm_jpeg_walker *w, const sm_jpeg_indexed_scan *scan, const sm_jpeg_table *table,
                  int count, uint64_t *nonzero, uint32_t *starts) {
    return walk_ac(w, scan, table, count, nonzero, starts, true);
}
#endif

bool sm_jpeg_walk_ac(sm_jpeg_walker *w, const sm_jpeg_indexed_scan *scan,
                     const sm_jpeg_table *table, int count, uint64_t *nonzero, uint32_t *starts) {
#ifdef __x86_64__
    /* Before Zen 3, AMD's pdep takes hundreds of cycles. */
    if (__builtin_cpu_supports("bmi2") && !__builtin_cpu_is("amdfam17h"))
        return walk_ac_with_bmi2(w, scan, table, count, nonzero, starts);
#endif
    return walk_ac(w, scan, table, count, nonzero, starts, false);
}
