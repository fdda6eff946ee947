#include "kernels/ops/diff/ssim.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_pack_pixels, sm_comparison)
SM_CUDA_PASS(sm_judge_pixel, sm_comparison)
SM_CUDA_PASS(sm_tally_square, sm_comparison)
SM_CUDA_PASS(sm_weigh_across, sm_similarity)
SM_CUDA_PASS(sm_sum_similarity, sm_similarity)
