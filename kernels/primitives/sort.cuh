#pragma once

#include <cub/device/device_merge_sort.cuh>

#include "kernels/runtime/cuda/launch.cuh"

// Sorts keys in place. It takes a second copy of them from the lane, and a little more.
template <class Key, class Less> void sort_keys(sm_lane *lane, Key *keys, int count, Less less) {
    size_t size = 0;
    const auto run = [&](void *scratch) {
        return SM_CUDA_CALL(lane, cub::DeviceMergeSort::SortKeys(scratch, size, keys, count, less,
                                                                 sm_cuda_stream(lane)));
    };
    if (void *scratch = count > 1 && run(nullptr) ? sm_lane_alloc(lane, size) : nullptr) {
        run(scratch);
        sm_lane_free(lane, scratch);
    }
}
