// Predicts blocks from the decoded samples above them and to their left.
#pragma once

#include "kernels/codecs/webp/block.cuh"
#include "kernels/primitives/reduce.cuh"

// Whether a macroblock has neighbours. Only MEAN asks; the others take the stand-ins that the
// canvas then holds.
struct Neighbours {
    bool left, above;
};

template <int Side> __device__ int mean_of_edges(Canvas &edges, Neighbours has) {
    int sum = 0;
#pragma unroll
    for (int i = 0; i < Side; i++)
        sum += has.left * edges.at(-1, i) + has.above * edges.at(i, -1);
    const int count = Side * (has.left + has.above);
    return count ? (sum + count / 2) / count : 128;
}

// The block at (x, y) of a square that is predicted as a whole.
template <int Side>
__device__ void predict_whole(Canvas &edges, Neighbours has, int mode, int x, int y,
                              float (&to)[16]) {
    const int mean = mean_of_edges<Side>(edges, has), corner = edges.at(-1, -1);
#pragma unroll
    for (int i = 0; i < 16; i++) {
        const int left = edges.at(-1, y + i / 4), above = edges.at(x + i % 4, -1);
        to[i] = float(mode == MEAN         ? mean
                      : mode == VERTICAL   ? above
                      : mode == HORIZONTAL ? left
                                           : SM_CLAMP(left + above - corner, 0, 255));
    }
}

// A subblock's edge has 13 samples: up its left side, its corner, and 8 along its top. All that any
// mode predicts is in one palette, which has the means of two neighbours there, weighted means of
// three, each pixel's TRUE_MOTION, and the MEAN.
constexpr int OF_TWO = 0, OF_THREE = 16, OF_MOTION = 32, OF_MEAN = 48, PALETTE = 64;

// Sixteen neighbouring threads fill it in, for the subblock at (x, y).
__device__ inline void mix_palette(Canvas &canvas, int x, int y, float *palette) {
    const int own = threadIdx.x % 16;
    const auto edge = [&](int place) {
        place = SM_CLAMP(place, 0, 12);
        return int(canvas.at(x + max(place - 5, -1), y + max(3 - place, -1)));
    };
    const int before = edge(own - 1), here = edge(own);
    const int motion = edge(3 - own / 4) + edge(5 + own % 4) - edge(4);
    const int sum =
        int(__dp4a(canvas.four(x, y - 1), 0x01010101u, 4u)) + edge(0) + edge(1) + edge(2) + edge(3);
    palette[OF_TWO + own] = float((before + here + 1) >> 1);
    palette[OF_THREE + own] = float((before + 2 * here + edge(own + 1) + 2) >> 2);
    palette[OF_MOTION + own] = float(SM_CLAMP(motion, 0, 255));
    palette[OF_MEAN + own] = float(sum >> 3);
}

// The entry that a mode gives the pixel at (x, y). A mean of two is that of a place on the edge and
// the one before; a mean of three is around its place.
__device__ inline int palette_entry(int mode, int x, int y) {
    switch (mode) {
    case TRUE_MOTION:
        return OF_MOTION + 4 * y + x;
    case VERTICAL:
        return OF_THREE + 5 + x;
    case HORIZONTAL:
        return OF_THREE + 3 - y;
    case RIGHT_DOWN:
        return OF_THREE + 4 + x - y;
    case LEFT_DOWN:
        return OF_THREE + 6 + x + y;
    case VERTICAL_RIGHT:
        return x == 0 && y > 1 ? OF_THREE + 5 - y : (y % 2 ? OF_THREE + 4 : OF_TWO + 5) + x - y / 2;
    case HORIZONTAL_DOWN:
        return y == 0 && x > 1 ? OF_THREE + 3 + x : (x % 2 ? OF_THREE : OF_TWO) + 4 - y + x / 2;
    case VERTICAL_LEFT:
        return x == 3 && y > 1 ? OF_THREE + 8 + y : (y % 2 ? OF_THREE : OF_TWO) + 6 + x + y / 2;
    case HORIZONTAL_UP:
        return x + 2 * y > 5 ? OF_TWO : (x % 2 ? OF_THREE + 2 : OF_TWO + 3) - y - x / 2;
    default:
        return OF_MEAN;
    }
}
