// The host's part of a frame: its quantisers, its probabilities, and the header that states them.
#include <cmath>
#include <cstdlib>

#include "kernels/codecs/webp/tables.cuh"

namespace {

// These were fitted to four photographs: the first for libwebp's SSIM at the same quality, and the
// others for the smallest files. Lambda goes as the square of a step, and the filter as the step.
constexpr double FINENESS = 0.91, SEGMENT_RATIO = 1.16, LAMBDA = 0.016, FILTER_LEVEL = 0.3;
constexpr int CHROMA_DC_OFFSET = -2; // from the luma's index

// libwebp's scale. A quality of 75 aims at half of the largest size, which goes as a cube.
double step_for(int quality) {
    const double share = quality / 100.0, size = share < 0.75 ? share * 2 / 3 : 2 * share - 1;
    const double index = (QUANTISERS - 1) * (1 - cbrt(size));
    const int below = SM_MIN(int(index), QUANTISERS - 2);
    return AC_STEPS[below] + (index - below) * (AC_STEPS[below + 1] - AC_STEPS[below]);
}

Quantiser quantiser_for(double step) {
    int i = 0;
    while (i + 1 < QUANTISERS && AC_STEPS[i] + AC_STEPS[i + 1] < 2 * step)
        i++;
    const int dc = DC_STEPS[i], ac = AC_STEPS[i];
    return {{float(dc), float(ac)},
            {float(2 * dc), float(SM_MAX(ac * 155 / 100, 8))},
            {float(SM_MIN(DC_STEPS[SM_MAX(i + CHROMA_DC_OFFSET, 0)], 132)), float(ac)},
            float(LAMBDA * step * step),
            i,
            SM_MIN(int(FILTER_LEVEL * ac), 63)};
}

struct Speller {
    Symbol *to;

    void put(int probability, bool value) {
        *to++ = Symbol(probability | value << 8);
    }
    void number(int value, int bits) {
        while (bits-- > 0)
            put(128, value >> bits & 1);
    }
    // A flag that it is there, its size, and its sign.
    void optional(int value, int bits) {
        number(value != 0, 1);
        if (value)
            number(abs(value) << 1 | (value < 0), bits + 1);
    }
};

uint8_t likeliest(const uint32_t (&count)[2]) {
    const long nearest = lround(256.0 * count[0] / SM_MAX(double(count[0]) + count[1], 1));
    return uint8_t(SM_CLAMP(nearest, 1, 255));
}

double bits_of(double zeros, double ones, int probability) {
    return -zeros * log2(probability / 256.0) - ones * log2(1 - probability / 256.0);
}

void spell_segments(Speller &s, const Encoding &e, const Probabilities &probabilities) {
    s.number(0xf, 4); // there are segments, with a map, and with values that are absolute
    for (const Quantiser &q : e.quantisers)
        s.optional(q.index, 7);
    for (const Quantiser &q : e.quantisers)
        s.optional(q.filter_level, 6);
    for (int i = FIRST_SEGMENT_BRANCH; i < SKIP_BRANCH; i++)
        s.number(1 << 8 | probabilities.each[i], 9);
}

// A token's probability changes only where that saves more bits than it takes to say so.
void spell_token_probabilities(Speller &s, const Counts &counts, Probabilities &probabilities) {
    for (int i = 0; i < BRANCHES; i++) {
        const uint32_t zeros = counts.branches[i][0], ones = counts.branches[i][1];
        const int keeping = KEEPING_PROBABILITIES[i];
        uint8_t &own = probabilities.each[i];
        const bool changes =
            zeros + ones > 1 &&
            bits_of(zeros, ones, own) + bits_of(0, 1, keeping) + 8 <
                bits_of(zeros, ones, DEFAULT_PROBABILITIES[i]) + bits_of(1, 0, keeping);
        s.put(keeping, changes);
        if (changes)
            s.number(own, 8);
        else
            own = DEFAULT_PROBABILITIES[i];
    }
}

} // namespace

void choose_quantisers(Encoding &e, int quality) {
    for (int i = 0; i < SEGMENTS; i++)
        e.quantisers[i] = quantiser_for(FINENESS * step_for(quality) * pow(SEGMENT_RATIO, i - 1.5));
    // The modes' partition holds 512 KiB, so a large picture must be sparing with them.
    e.mode_weight = SM_MAX(1, float(e.count()) / 50000);
}

int spell_header(const Encoding &e, const Counts &counts, Probabilities &probabilities,
                 Symbol *to) {
    for (int i = 0; i <= SKIP_BRANCH; i++)
        probabilities.each[i] = likeliest(counts.branches[i]);
    Speller s = {to};
    s.number(0, 2); // BT.601, with clamping
    spell_segments(s, e, probabilities);
    s.number(0, 1); // the normal loop filter
    s.number(e.quantisers[SEGMENTS - 1].filter_level, 6);
    s.number(0, 3); // its sharpness
    s.number(0, 1); // no adjustments of it by mode
    s.number(0, 2); // one partition of tokens
    s.number(e.quantisers[0].index, 7);
    for (const int offset : {0, 0, 0, CHROMA_DC_OFFSET, 0})
        s.optional(offset, 4);
    s.number(0, 1); // no later frame keeps the probabilities
    spell_token_probabilities(s, counts, probabilities);
    s.number(1 << 8 | probabilities.each[SKIP_BRANCH], 9);
    return int(s.to - to);
}
