#include "kernels/primitives/sort.h"
#include "kernels/ops/keypoints/detector.h"

static int by_precedence(const void *a, const void *b) {
    return sm_keypoint_precedes(b, a) - sm_keypoint_precedes(a, b);
}

static void on_cpu(sm_lane *lane, sm_keypoint *to, int kept, sm_keypoint *all, int count) {
    sm_lane_sort(lane, all, count, sizeof *all, by_precedence);
    sm_lane_copy(lane, to, all, kept * sizeof *all);
}

void sm_keep_strongest(sm_lane *lane, sm_keypoint *to, int kept, sm_keypoint *all, int count) {
    static __typeof__(on_cpu) *const on[] = {on_cpu, SM_IF_CUDA(sm_keep_strongest_cuda)};
    if (count > 0)
        on[lane->backend->id](lane, to, kept, all, count);
}
