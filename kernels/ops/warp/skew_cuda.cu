#include "kernels/ops/warp/skew.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_sum_strip, sm_skew)
SM_CUDA_PASS(sm_find_edge, sm_skew)
SM_CUDA_PASS(sm_score_band, sm_skew)
