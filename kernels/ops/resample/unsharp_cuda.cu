#include "kernels/ops/resample/unsharp.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_unsharp_pixel, sm_unsharp_mask)
