#include "kernels/primitives/warp.h"

#include "kernels/runtime/cpu/parallel.h"

static void warp_rows(void *context, int first, int end) {
    const sm_warp w = *(const sm_warp *)context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < w.to.shape.width; x++)
            sm_warp_pixel(&w, x, y);
}

static void on_cpu(sm_lane *lane, const sm_warp *w) {
    sm_lane_rows(lane, w->to.shape.height, w->to.stride, warp_rows, (void *)w);
}

void sm_run_warp(sm_lane *lane, const sm_warp *w) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_warp_cuda)};
    run[lane->backend->id](lane, w);
}
