// How every kernel is launched, and how a run-time type or count picks a template.
#pragma once

#include <cuda_runtime.h>
#include <type_traits>

#include "kernels/runtime/cuda/stream.h"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

// Grids are one-dimensional, since the other two dimensions end at 65,535 blocks.
struct Grid {
    size_t blocks;
    int threads;
    double work = 64.0 * double(blocks) * threads; // as sm_lane_pace counts it

    // The same grid, for a kernel whose threads loop long.
    Grid doing(double its_work) const {
        return {blocks, threads, its_work};
    }
};

// Enough blocks for one thread per item.
inline Grid grid_for(size_t items, int threads = 256) {
    return {SM_CEIL_DIV(items, threads), threads};
}

__device__ inline size_t thread_index() {
    return size_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

// The thread's place in its warp.
__device__ inline int lane_index() {
    return threadIdx.x % WARP;
}

// A thread for each pixel, in blocks of 32 by 8.
inline Grid pixel_grid(sm_shape shape) {
    return {size_t(SM_CEIL_DIV(shape.width, WARP)) * SM_CEIL_DIV(shape.height, 8), WARP * 8};
}

struct Pixel {
    int x, y;
    bool inside;

    __device__ explicit operator bool() const {
        return inside;
    }
};

__device__ inline Pixel own_pixel(sm_shape shape) {
    const unsigned across = SM_CEIL_DIV(shape.width, WARP);
    const int x = blockIdx.x % across * WARP + threadIdx.x % WARP,
              y = blockIdx.x / across * 8 + threadIdx.x / WARP;
    return {x, y, x < shape.width && y < shape.height};
}

template <class T> T *allocate(sm_lane *lane, size_t count) {
    return static_cast<T *>(sm_lane_alloc(lane, count * sizeof(T)));
}

// Hands out the parts of one block of memory. With no block it only adds up their sizes.
struct Parts {
    uint8_t *block;
    size_t size;

    template <class T> T *take(size_t count) {
        T *part = block ? reinterpret_cast<T *>(block + size) : nullptr;
        size += SM_ROUND_UP(count * sizeof(T), 256);
        return part;
    }
};

template <class... Params, class... Args>
void launch(sm_lane *lane, void (*kernel)(Params...), Grid grid, const Args &...args) {
    if (grid.blocks == 0 || !sm_lane_pace(lane, grid.work))
        return;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(unsigned(grid.blocks));
    config.blockDim = dim3(grid.threads);
    config.stream = sm_cuda_stream(lane);
    SM_CUDA_CALL(lane, cudaLaunchKernelEx(&config, kernel, args...));
}

// Calls body(first, count) on runs of the items that are small enough for one launch each.
template <class Body> void in_pieces(sm_lane *lane, int items, double item_work, Body body) {
    const int most = int(SM_CLAMP(lane->most_queued / item_work, 1, items));
    for (int first = 0; first < items && sm_lane_ok(lane); first += most)
        body(first, SM_MIN(most, items - first));
}

// Calls body(T()) with the C type of a dtype.
template <class Body> void with_dtype(sm_dtype dtype, Body body) {
#define SM_CASE(tag, T)                                                                            \
    if (dtype == tag)                                                                              \
        body(T());
    SM_EACH_DTYPE(SM_CASE)
#undef SM_CASE
}

// Calls body(T()) with the unsigned type of `size` bytes.
template <class Body> void with_unsigned(int size, Body body) {
    size == 1   ? body(uint8_t())
    : size == 2 ? body(uint16_t())
    : size == 4 ? body(uint32_t())
                : body(uint64_t());
}

// Calls body(constant) with the one of Values that equals `value`, as a compile-time constant.
template <int... Values, class Body> void with_constant(int value, Body body) {
    ((value == Values ? body(std::integral_constant<int, Values>()) : void()), ...);
}
