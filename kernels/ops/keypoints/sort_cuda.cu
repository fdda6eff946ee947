#include "kernels/ops/keypoints/detector.h"
#include "kernels/primitives/sort.cuh"

namespace {

struct Precedes {
    __device__ bool operator()(const sm_keypoint &a, const sm_keypoint &b) const {
        return sm_keypoint_precedes(&a, &b);
    }
};

} // namespace

void sm_sort_keypoints_cuda(sm_lane *lane, sm_keypoint *keypoints, int count) {
    sort_keys(lane, keypoints, count, Precedes());
}
