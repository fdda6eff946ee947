#include "kernels/ops/resample/unsharp.h"

#include "kernels/runtime/cpu/parallel.h"

__attribute__((flatten)) SM_VECTORISED static void unsharp_rows(void *context, int first, int end) {
    const sm_unsharp_mask m = *(const sm_unsharp_mask *)context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < m.to.shape.width; x++)
            sm_unsharp_pixel(&m, x, y);
}

static void on_cpu(sm_lane *lane, const sm_unsharp_mask *m) {
    sm_lane_rows(lane, m->to.shape.height, m->to.stride, unsharp_rows, (void *)m);
}

void sm_unsharp(sm_lane *lane, const sm_unsharp_mask *m) {
    static __typeof__(on_cpu) *const on[] = {on_cpu, SM_IF_CUDA(sm_unsharp_cuda)};
    if (sm_lane_ok(lane))
        on[lane->backend->id](lane, m);
}
