// Rows turned on their side, so that a word, or cell, holds the same sample of each. Packed minima
// then work along the rows as they do down columns, and no read of a cell is out of line.
#pragma once

#include "kernels/ops/morphology/least.cuh"

template <class T> constexpr int ROWS = sizeof(Word<T>) / sizeof(T);

// A word from each row, or the cells that they become.
template <class T> struct alignas(ROWS<T> * sizeof(Word<T>)) Square {
    static constexpr int WORD = sizeof(Word<T>);
    Word<T> words[ROWS<T>];

    __device__ Square transposed() const {
        const Word<T> *w = words;
        if constexpr (ROWS<T> == 4) {
            const uint32_t a = __byte_perm(w[0], w[1], 0x5140), b = __byte_perm(w[2], w[3], 0x5140);
            const uint32_t c = __byte_perm(w[0], w[1], 0x7362), d = __byte_perm(w[2], w[3], 0x7362);
            return {{__byte_perm(a, b, 0x5410), __byte_perm(a, b, 0x7632),
                     __byte_perm(c, d, 0x5410), __byte_perm(c, d, 0x7632)}};
        } else if constexpr (ROWS<T> == 2) {
            return {{__byte_perm(w[0], w[1], 0x5410), __byte_perm(w[0], w[1], 0x7632)}};
        } else {
            return *this;
        }
    }

    // The cells at byte x of rows that are `apart` from each other, from y on.
    template <bool Inside>
    __device__ static Square load(const sm_pass &p, int x, int y, int apart) {
        Square square;
#pragma unroll
        for (int row = 0; row < ROWS<T>; row++)
            square.words[row] = load_aligned<Word<T>, Inside>(p, x, y + row * apart);
        return square.transposed();
    }
};
