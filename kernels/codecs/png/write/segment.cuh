// A segment of the filtered stream while a warp parses it.
#pragma once

#include "kernels/codecs/png/write/deflate.cuh"

struct Segment {
    const uint8_t *bytes; // aligned; the stream's margin follows the last segment
    int size, history;    // how many bytes it has, and how many before it can be read
    Token *tokens;
    uint32_t *histogram; // in shared memory

    __device__ void put(int index, Token token) const {
        tokens[index] = token;
        atomicAdd(&histogram[symbol_of(token).index], 1u);
    }

    // The eight bytes from any position on.
    __device__ uint64_t eight(int at) const {
        const auto *words = reinterpret_cast<const uint32_t *>(bytes) + (at >> 2);
        const uint32_t a = __ldg(words), b = __ldg(words + 1), c = __ldg(words + 2);
        return __funnelshift_r(a, b, 8 * at) | uint64_t(__funnelshift_r(b, c, 8 * at)) << 32;
    }
};
