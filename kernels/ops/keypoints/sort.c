#include "kernels/primitives/sort.h"
#include "kernels/ops/keypoints/detector.h"

static int by_precedence(const void *a, const void *b) {
    return sm_keypoint_precedes(b, a) - sm_keypoint_precedes(a, b);
}

static void on_cpu(sm_lane *lane, sm_keypoint *keypoints, int count) {
    sm_lane_sort(lane, keypoints, count, sizeof *keypoints, by_precedence);
}

void sm_sort_keypoints(sm_lane *lane, sm_keypoint *keypoints, int count) {
    static __typeof__(on_cpu) *const on[] = {on_cpu, SM_IF_CUDA(sm_sort_keypoints_cuda)};
    if (count > 1)
        on[lane->backend->id](lane, keypoints, count);
}
