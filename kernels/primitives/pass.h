/* A pass calls one function for each cell of a grid, in any order, on either back end.
 *
 * The function is SM_SHARED, and takes a pointer to its arguments and the cell's column and row.
 * SM_PASS in a C file names the pass, and SM_CUDA_PASS in a CUDA file gives it its kernel. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

typedef struct {
    int columns, rows;
    double work; /* of each, as sm_call counts it */
} sm_cells;

static inline sm_cells sm_pixels(sm_shape shape, double work) {
    const sm_cells cells = {shape.width, shape.height, work};
    return cells;
}

/* Calls run(args, left, right, y) on pieces of rows, on all cores. */
void sm_run_cells(sm_lane *lane, const void *args, sm_cells cells,
                  void (*run)(const void *args, int left, int right, int y));

/* Defines `static void name(sm_lane *, const Args *, sm_cells)`. */
#define SM_PASS(name, cell, Args)                                                                  \
    void cell##_cuda(sm_lane *lane, const Args *args, sm_cells cells);                             \
    __attribute__((flatten))                                                                       \
    SM_VECTORISED static void name##_along(const void *args, int left, int right, int y) {         \
        const Args own = *(const Args *)args;                                                      \
        for (int x = left; x < right; x++)                                                         \
            cell(&own, x, y);                                                                      \
    }                                                                                              \
    static void name(sm_lane *lane, const Args *args, sm_cells cells) {                            \
        __typeof__(name) *const on[] = {NULL, SM_IF_CUDA(cell##_cuda)};                            \
        if (on[lane->backend->id])                                                                 \
            on[lane->backend->id](lane, args, cells);                                              \
        else                                                                                       \
            sm_run_cells(lane, args, cells, name##_along);                                         \
    }

SM_END_C
