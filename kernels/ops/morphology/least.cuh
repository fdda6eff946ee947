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
    __device__ uint32_t word() const {
        return __byte_perm(even, odd, 0x7351);
    }
};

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

// The flipped word at byte x of row y; x is a multiple of its size. With Inside, the caller
// promises that all of it lies in the plane.
template <class W, bool Inside = false> __device__ W load_aligned(const sm_pass &p, int x, int y) {
    if (!Inside && (unsigned(y) >= unsigned(p.from.rows) || unsigned(x) >= unsigned(p.from.size)))
        return ~W(0);
    const W word = __ldg(reinterpret_cast<const W *>(p.from.data + y * p.from.stride + x));
    const int left = p.from.size - x;
    return (word ^ W(p.flip)) | (!Inside && left < int(sizeof(W)) ? ~W(0) << 8 * left : 0);
}

// The same for a pack at any sample. Inside promises PACK more bytes on the right.
template <bool Inside = false> __device__ Pack load_pack(const sm_pass &p, int x, int y) {
    const int start = x & -PACK;
    return join(load_aligned<Pack, Inside>(p, start, y),
                load_aligned<Pack, Inside>(p, start + PACK, y), x - start);
}

// Flips a word back and stores it, unless it starts outside the plane.
template <class W> __device__ void store_aligned(const sm_pass &p, int x, int y, W word) {
    if (y < p.to.rows && unsigned(x) < unsigned(p.to.size))
        *reinterpret_cast<W *>(p.to.data + y * p.to.stride + x) = word ^ W(p.flip);
}

void cuda_line(sm_lane *lane, const sm_pass *pass, sm_line line);
void cuda_taps(sm_lane *lane, const sm_pass *pass, const sm_tap *taps, int count, bool keep);
