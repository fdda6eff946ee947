// Spells modes and levels as booleans. A sink takes them by `fixed(probability, value)`, or by
// `adaptive(branch, value)` for those whose probability the frame chooses.
#pragma once

#include "kernels/codecs/webp/tables.cuh"

template <class Sink> __device__ void spell_luma_mode(Sink &to, int mode) {
    to.fixed(145, mode != SPLIT);
    if (mode == SPLIT)
        return;
    const bool later = mode == HORIZONTAL || mode == TRUE_MOTION;
    to.fixed(156, later);
    to.fixed(later ? 128 : 163, mode == VERTICAL || mode == TRUE_MOTION);
}

template <class Sink> __device__ void spell_chroma_mode(Sink &to, int mode) {
    to.fixed(142, mode != MEAN);
    if (mode != MEAN)
        to.fixed(114, mode != VERTICAL);
    if (mode != MEAN && mode != VERTICAL)
        to.fixed(183, mode == TRUE_MOTION);
}

// The tree is a chain, but for a second one that leads off its fourth branch to three modes.
template <class Sink> __device__ void spell_subblock_mode(Sink &to, int mode, int above, int left) {
    const uint8_t *probabilities = SUBBLOCK_PROBABILITIES + (above * MODES + left) * (MODES - 1);
    const auto chain = [&](int branch, int first, int last) {
        for (int i = first; i < last && i <= mode; i++)
            to.fixed(probabilities[branch + i - first], mode > i);
    };
    chain(0, MEAN, HORIZONTAL);
    if (mode < HORIZONTAL)
        return;
    to.fixed(probabilities[3], mode >= LEFT_DOWN);
    if (mode >= LEFT_DOWN)
        chain(6, LEFT_DOWN, HORIZONTAL_UP);
    else
        chain(4, HORIZONTAL, VERTICAL_RIGHT);
}

// Sizes from 5 on fall into six categories, each with more bits than the last.
__device__ const uint8_t EXTRA_PROBABILITIES[6][11] = {
    {159},
    {165, 145},
    {173, 148, 140},
    {176, 155, 140, 135},
    {180, 157, 141, 134, 130},
    {254, 254, 243, 230, 196, 177, 153, 140, 133, 130, 129}};

// `first` is the first branch of the level's context, and the size is 2 or more.
template <class Sink> __device__ void spell_size(Sink &to, int first, int size) {
    to.adaptive(first + 3, size > 4);
    if (size <= 4) {
        to.adaptive(first + 4, size > 2);
        if (size > 2)
            to.adaptive(first + 5, size == 4);
        return;
    }
    const int category = min(30 - __clz(size - 3), 5), extra = size - 3 - (2 << category);
    to.adaptive(first + 6, category >= 2);
    if (category >= 2)
        to.adaptive(first + 8, category >= 4);
    to.adaptive(first + (category < 2 ? 7 : category < 4 ? 9 : 10), category % 2);
    for (int i = 0, bits = category < 5 ? category + 1 : 11; i < bits; i++)
        to.fixed(EXTRA_PROBABILITIES[category][i], extra >> (bits - 1 - i) & 1);
}

enum BlockKind { LUMA_WITHOUT_DC, DC_OF_LUMA, CHROMA, LUMA };

// `context` counts the blocks above and to the left that have levels. After the first level it is
// the size of the one before, up to 2.
template <class Sink>
__device__ void spell_levels(Sink &to, const Levels &levels, BlockKind kind, int context) {
    constexpr uint64_t BANDS = 0x7666666665463210;
    int end = 16;
    while (end > 0 && levels.each[end - 1] == 0)
        end--;
    bool may_end = true;
    for (int i = kind == LUMA_WITHOUT_DC; i < 16; i++) {
        const int first = ((kind * 8 + int(BANDS >> 4 * i & 15)) * 3 + context) * 11;
        if (may_end)
            to.adaptive(first, i < end);
        if (i >= end)
            return;
        const int level = levels.each[i], size = abs(level);
        to.adaptive(first + 1, size > 0);
        if (size > 0)
            to.adaptive(first + 2, size > 1);
        if (size > 1)
            spell_size(to, first, size);
        if (size > 0)
            to.fixed(128, level < 0);
        may_end = size > 0;
        context = min(size, 2);
    }
}
