// The tensor cores' product of bytes: a warp adds 16x32 times 32x8 to 16x8 sums, exactly.
#pragma once

#include "kernels/runtime/cuda/launch.cuh"

// Lane 4 * g + t brings eight bytes of rows g and g + 8, and the same eight of column g. It holds
// the sums of those two rows, first one and then the other, with columns 2 * t and 2 * t + 1.
__device__ inline void multiply_add(int (&sums)[4], uint2 upper, uint2 lower, uint2 column) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(column.x), "r"(column.y));
#elif defined(__CUDA_ARCH__)
    const auto quarter = [](int *pair, uint32_t row, uint32_t part) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+r"(pair[0]), "+r"(pair[1])
            : "r"(row), "r"(part));
    };
    quarter(sums, upper.x, column.x);
    quarter(sums + 2, lower.x, column.x);
    quarter(sums, upper.y, column.y);
    quarter(sums + 2, lower.y, column.y);
#elif !defined(__CUDACC__)
    emulator::multiply_add(sums, upper, lower, column);
#endif
}
