// Minima of packed samples, and loads that treat the outside of a plane as never winning.
#pragma once

#include "kernels/ops/morphology/passes.h"
#include "kernels/runtime/cuda/launch.cuh"

// The register that holds packed samples of type T.
template <class T> using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// A running minimum of each sample in a word.
template <class T> struct Least {
    Word<T> value = ~Word<T>(0);

    __device__ void fold(Word<T> word) {
        if constexpr (sizeof(T) == 2)
            value = __vminu2(value, word);
        else
            value = SM_MIN(value, word);
    }
    __device__ void fold(Word<T> a, Word<T> b) {
        if constexpr (sizeof(T) == 2)
            value = __vimin3_u16x2(value, a, b);
        else
            fold(a), fold(b);
    }
    __device__ Word<T> word() const {
        return value;
    }
};

// The hardware compares 16-bit halves but not bytes. The high byte of the lesser half is the lesser
// high byte, whatever the low bytes hold, so the even bytes only need shifting up.
template <> struct Least<uint8_t> {
    uint32_t odd = ~0u, even = ~0u;

    __device__ void fold(uint32_t word) {
        odd = __vminu2(odd, word);
        even = __vminu2(even, word << 8);
    }
    __device__ void fold(uint32_t a, uint32_t b) {
        odd = __vimin3_u16x2(odd, a, b);
        even = __vimin3_u16x2(even, a << 8, b << 8);
    }
    __device__ uint32_t word() const {
        return __byte_perm(even, odd, 0x7351);
    }
};

template <class T> __device__ Word<T> lesser(Word<T> a, Word<T> b) {
    Least<T> least;
    least.fold(a, b);
    return least.word();
}

// The eight bytes that a thread handles in each row.
using Pack = uint64_t;
constexpr int PACK = sizeof(Pack);

template <class T> struct LeastPack {
    Least<T> low, high;

    __device__ void fold(Pack pack) {
        low.fold(Word<T>(pack));
        if constexpr (sizeof(T) < PACK)
            high.fold(uint32_t(pack >> 32));
    }
    __device__ Pack pack() const {
        if constexpr (sizeof(T) < PACK)
            return low.word() | Pack(high.word()) << 32;
        else
            return low.word();
    }
};

// The eight bytes from `skip` (below 8) on in the sixteen of `low` and `high`.
__device__ inline Pack join(Pack low, Pack high, int skip) {
    const bool far = skip & 4;
    const uint32_t a = far ? uint32_t(low >> 32) : uint32_t(low);
    const uint32_t b = far ? uint32_t(high) : uint32_t(low >> 32);
    const uint32_t c = far ? uint32_t(high >> 32) : uint32_t(high);
    return __funnelshift_r(a, b, 8 * skip) | Pack(__funnelshift_r(b, c, 8 * skip)) << 32;
}

// Whether so many bytes of so many rows, from byte x of row y on, all lie in a plane.
__device__ inline bool holds(const sm_plane &plane, int x, int y, int size, int rows) {
    return x >= 0 && x + size <= plane.size && y >= 0 && y + rows <= plane.rows;
}

// A stride fits an int, and so the product takes one instruction.
template <class W> __device__ W *word_at(const sm_plane &plane, int x, int y) {
    return reinterpret_cast<W *>(plane.data + x + int64_t(y) * int(plane.stride));
}

// The flipped word at byte x of row y; x is a multiple of its size. With Inside, the caller
// promises that all of it lies in the plane. There is no branch, so that many loads can overlap.
template <class W, bool Inside = false> __device__ W load_aligned(const sm_pass &p, int x, int y) {
    if constexpr (Inside)
        return __ldg(word_at<W>(p.from, x, y)) ^ W(p.flip);
    const bool within =
        (unsigned(y) < unsigned(p.from.rows)) & (unsigned(x) < unsigned(p.from.size));
    const int left = within ? p.from.size - x : 0;
    const W word = __ldg(word_at<W>(p.from, within ? x : 0, within ? y : 0));
    return (word ^ W(p.flip)) | (left < int(sizeof(W)) ? ~W(0) << 8 * left : 0);
}

// The same for a pack at any sample.
__device__ inline Pack load_pack(const sm_pass &p, int x, int y) {
    const int start = x & -PACK;
    return join(load_aligned<Pack>(p, start, y), load_aligned<Pack>(p, start + PACK, y), x - start);
}

// The same where the plane holds it, and PACK more bytes on the right.
__device__ inline Pack load_pack(const sm_pass &p, const uint8_t *at) {
    const int skip = int(uintptr_t(at) % 4);
    const uint32_t *words = reinterpret_cast<const uint32_t *>(at - skip);
    const uint32_t a = __ldg(words), b = __ldg(words + 1), c = __ldg(words + 2);
    return (__funnelshift_r(a, b, 8 * skip) | Pack(__funnelshift_r(b, c, 8 * skip)) << 32) ^ p.flip;
}

// Flips a word back and stores it, unless it starts outside the plane.
template <class W> __device__ void store_aligned(const sm_pass &p, int x, int y, W word) {
    if (y < p.to.rows && unsigned(x) < unsigned(p.to.size))
        *word_at<W>(p.to, x, y) = word ^ W(p.flip);
}

void cuda_line(sm_lane *lane, const sm_pass *pass, sm_line line);
void cuda_taps(sm_lane *lane, const sm_pass *pass, const sm_tap *taps, int count, bool keep);
bool cuda_spans(sm_lane *lane, const sm_pass *pass, const sm_spans *spans, bool keep);
