// What the kernels use of CUB.
#pragma once

#include <algorithm>

#include "cuda_runtime.h"

namespace cub {

struct DeviceMergeSort {
    template <class Key, class Less>
    static cudaError_t SortKeys(void *scratch, size_t &size, Key *keys, int count, Less less,
                                cudaStream_t) {
        size = count * sizeof(Key);
        if (scratch)
            std::sort(keys, keys + count, less);
        return cudaSuccess;
    }
};

} // namespace cub
