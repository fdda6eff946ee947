// Lets a C++ compiler build the kernels and a CPU run them, so that machines without a GPU test
// their logic, under the sanitizers too. It says nothing about their speed or their races.
#pragma once

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <type_traits>

#include "cuda_runtime_api.h"

#define __host__
#define __device__
#define __global__
#define __builtin_assume(condition)
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ thread_local // a CPU thread runs one block at a time

struct dim3 {
    unsigned x;
    constexpr dim3(unsigned size = 1) : x(size) {}
};

struct alignas(8) uint2 {
    unsigned x, y;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

struct alignas(16) float4 {
    float x, y, z, w;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    cudaStream_t stream;
};

inline thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

// Each thread calls `run` with `context`.
cudaError_t run_grid(const cudaLaunchConfig_t &config, void (*run)(void *), void *context);

// Waits for the block, and returns how many of its threads said yes.
int meet_block(bool vote);

// Waits for the warp, and returns what each of its 32 lanes brought.
const uint64_t *meet_warp(uint64_t value);

} // namespace emulator

template <class... Params, class... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Params...),
                               const Args &...args) {
    auto thread = [&] {
        kernel(args...);
    };
    return emulator::run_grid(
        *config, [](void *context) { (*static_cast<decltype(thread) *>(context))(); }, &thread);
}

#include "intrinsics.h"
