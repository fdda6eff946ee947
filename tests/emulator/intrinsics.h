// CUDA's device functions, as far as the kernels use them.
#pragma once

template <class A, class B> std::common_type_t<A, B> min(A a, B b) {
    const std::common_type_t<A, B> x = a, y = b;
    return y < x ? y : x;
}

template <class A, class B> std::common_type_t<A, B> max(A a, B b) {
    const std::common_type_t<A, B> x = a, y = b;
    return x < y ? y : x;
}

template <class T> T __ldg(const T *from) {
    return *from;
}

// Blocks and warps. Every lane that has not returned must take part in a warp's call.

inline void __syncthreads() {
    emulator::meet_block(false);
}

inline int __syncthreads_count(int vote) {
    return emulator::meet_block(vote);
}

inline int __syncthreads_or(int vote) {
    return emulator::meet_block(vote) > 0;
}

inline void __syncwarp(unsigned = ~0u) {
    emulator::meet_warp(0);
}

inline void __threadfence() {}

template <class T> T __shfl_sync(unsigned, T value, int from) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    memcpy(&value, emulator::meet_warp(bits) + (from & 31), sizeof value);
    return value;
}

template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned step) {
    const unsigned lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane + step < 32 ? lane + step : lane);
}

template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned step) {
    const unsigned lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane >= step ? lane - step : lane);
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned flip) {
    return __shfl_sync(mask, value, threadIdx.x ^ flip);
}

inline unsigned __ballot_sync(unsigned, int vote) {
    const uint64_t *votes = emulator::meet_warp(vote != 0);
    unsigned bits = 0;
    for (int lane = 0; lane < 32; lane++)
        bits |= unsigned(votes[lane]) << lane;
    return bits;
}

inline int __any_sync(unsigned mask, int vote) {
    return __ballot_sync(mask, vote) != 0;
}

// Threads only change places where they wait, so nothing can come between a read and a write.
#define ATOMIC(name, result)                                                                       \
    template <class T> T name(T *at, std::common_type_t<T> value) {                                \
        const T old = *at;                                                                         \
        *at = result;                                                                              \
        return old;                                                                                \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicExch, value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicXor, old ^ value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))
#undef ATOMIC

inline unsigned atomicCAS(unsigned *at, unsigned expected, unsigned value) {
    const unsigned old = *at;
    *at = old == expected ? value : old;
    return old;
}

// Bits

inline int __popc(unsigned bits) {
    return __builtin_popcount(bits);
}

inline int __popcll(uint64_t bits) {
    return __builtin_popcountll(bits);
}

inline int __ffs(unsigned bits) {
    return __builtin_ffs(int(bits));
}

inline int __ffsll(uint64_t bits) {
    return __builtin_ffsll(int64_t(bits));
}

inline int __clz(unsigned bits) {
    return bits ? __builtin_clz(bits) : 32;
}

inline int __clzll(uint64_t bits) {
    return bits ? __builtin_clzll(bits) : 64;
}

inline unsigned __brev(unsigned bits) {
    unsigned reversed = 0;
    for (int i = 0; i < 32; i++)
        reversed |= (bits >> i & 1) << (31 - i);
    return reversed;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return unsigned((uint64_t(high) << 32 | low) >> (shift & 31));
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
    const uint64_t bytes = uint64_t(high) << 32 | low;
    unsigned word = 0;
    for (int i = 0; i < 4; i++)
        word |= unsigned(bytes >> 8 * (picks >> 4 * i & 7) & 0xff) << 8 * i;
    return word;
}

inline unsigned __umulhi(unsigned a, unsigned b) {
    return unsigned(uint64_t(a) * b >> 32);
}

// Packed samples

#define PACKED(name, T, result)                                                                    \
    inline unsigned name(unsigned first, unsigned second) {                                        \
        unsigned word = 0;                                                                         \
        for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T)) {                             \
            const int a = T(first >> shift), b = T(second >> shift);                               \
            word |= unsigned(std::make_unsigned_t<T>(result)) << shift;                            \
        }                                                                                          \
        return word;                                                                               \
    }
PACKED(__vminu2, uint16_t, min(a, b))
PACKED(__vmaxu2, uint16_t, max(a, b))
PACKED(__vminu4, uint8_t, min(a, b))
PACKED(__vabsdiffu2, uint16_t, std::abs(a - b))
PACKED(__vabsdiffs2, int16_t, std::abs(a - b))
PACKED(__vabsdiffu4, uint8_t, std::abs(a - b))
PACKED(__vabsdiffs4, int8_t, std::abs(a - b))
PACKED(__vsub4, uint8_t, a - b)
PACKED(__vcmpleu4, uint8_t, a <= b ? 0xff : 0)
#undef PACKED

inline unsigned __vimin3_u16x2(unsigned a, unsigned b, unsigned c) {
    return __vminu2(__vminu2(a, b), c);
}

inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int shift = 0; shift < 32; shift += 8)
        sum += (a >> shift & 0xff) * (b >> shift & 0xff);
    return sum;
}

// Floats

inline float __uint_as_float(unsigned bits) {
    float value;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

inline unsigned __float_as_uint(float value) {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

inline float rsqrtf(float value) {
    return 1 / sqrtf(value);
}

inline float __fadd_rz(float a, float b) {
    const float sum = a + b;
    return fabs(sum) > fabs(double(a) + b) ? nextafterf(sum, 0) : sum;
}

// The tensor cores; kernels/primitives/tensor.cuh has the layout.

namespace emulator {

inline void multiply_add(int (&sums)[4], uint2 upper, uint2 lower, uint2 column) {
    const unsigned lane = threadIdx.x % 32;
    uint2 all[3][32];
    const uint2 own[] = {upper, lower, column};
    for (int i = 0; i < 3; i++)
        memcpy(all[i], meet_warp(uint64_t(own[i].y) << 32 | own[i].x), sizeof all[i]);
    for (int i = 0; i < 4; i++) {
        for (int part = 0; part < 4; part++) {
            const uint2 a = all[i / 2][lane / 4 * 4 + part],
                        b = all[2][(lane % 4 * 2 + i % 2) * 4 + part];
            sums[i] = int(__dp4a(a.x, b.x, __dp4a(a.y, b.y, sums[i])));
        }
    }
}

} // namespace emulator
