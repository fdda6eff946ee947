#include "kernels/ops/normalize/levels.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_level_pixel, sm_levels)
