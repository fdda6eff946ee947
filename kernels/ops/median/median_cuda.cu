#include "kernels/ops/median/median.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_median_of_9, sm_median)
SM_CUDA_PASS(sm_median_of_25, sm_median)
SM_CUDA_PASS(sm_slide_median, sm_median)
