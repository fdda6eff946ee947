#include "kernels/ops/keypoints/overlap.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_try_shift, sm_shifting)
