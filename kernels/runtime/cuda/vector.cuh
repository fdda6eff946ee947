// Sixteen bytes of samples, moved by one instruction.
#pragma once

#include <cstring>

#include "kernels/runtime/cuda/launch.cuh"

constexpr int VECTOR = 16;

template <class T> constexpr sm_dtype DTYPE = SM_DTYPE_COUNT;
#define SM_CASE(tag, T) template <> inline constexpr sm_dtype DTYPE<T> = tag;
SM_EACH_DTYPE(SM_CASE)
#undef SM_CASE

template <class T> struct alignas(VECTOR) Vector {
    static constexpr int COUNT = VECTOR / sizeof(T);
    T samples[COUNT];

    __device__ static Vector load(const uint8_t *from) {
        const uint4 bits = *reinterpret_cast<const uint4 *>(from);
        Vector vector;
        memcpy(&vector, &bits, VECTOR);
        return vector;
    }
    __device__ void store(uint8_t *to) const {
        uint4 bits;
        memcpy(&bits, this, VECTOR);
        *reinterpret_cast<uint4 *>(to) = bits;
    }
};
