// The kernel of a pass: a thread for each cell.
#pragma once

#include "kernels/primitives/pass.h"
#include "kernels/runtime/cuda/launch.cuh"

// A block covers 32 by 8 cells, or 256 of one row where rows are few.
struct Tiling {
    static constexpr int THREADS = 256;
    int columns, rows, block_columns, first_block;

    __host__ __device__ int across() const {
        return SM_CEIL_DIV(columns, block_columns);
    }
    __device__ Pixel own_cell() const {
        const int block = first_block + int(blockIdx.x), own = int(threadIdx.x);
        const int x = block % across() * block_columns + own % block_columns,
                  y = block / across() * (THREADS / block_columns) + own / block_columns;
        return {x, y, x < columns && y < rows};
    }
};

template <class Args>
void launch_pass(sm_lane *lane, void (*kernel)(Args, Tiling), const Args &args, sm_cells cells) {
    Tiling t = {cells.columns, cells.rows, cells.rows < 8 ? Tiling::THREADS : WARP, 0};
    const int blocks = t.across() * SM_CEIL_DIV(t.rows, Tiling::THREADS / t.block_columns);
    const double block_work = cells.work * Tiling::THREADS;
    if (blocks > 0)
        in_pieces(lane, blocks, block_work, [&](int first, int count) {
            t.first_block = first;
            launch(lane, kernel, Grid{size_t(count), Tiling::THREADS}.doing(count * block_work),
                   args, t);
        });
}

#define SM_CUDA_PASS(cell, Args)                                                                   \
    static __global__ void __launch_bounds__(Tiling::THREADS)                                      \
        cell##_kernel(const __grid_constant__ Args args, Tiling t) {                               \
        if (const Pixel p = t.own_cell())                                                          \
            cell(&args, p.x, p.y);                                                                 \
    }                                                                                              \
    extern "C" void cell##_cuda(sm_lane *lane, const Args *args, sm_cells cells) {                 \
        launch_pass(lane, cell##_kernel, *args, cells);                                            \
    }
