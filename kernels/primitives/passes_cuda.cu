// The kernels of the primitives that are plain passes.
#include "kernels/primitives/fold.h"
#include "kernels/primitives/ignore.h"
#include "kernels/primitives/pass.cuh"
#include "kernels/primitives/pyramid.h"
#include "kernels/primitives/warp.h"

SM_CUDA_PASS(sm_fold_group, sm_folding)
SM_CUDA_PASS(sm_allow_span, sm_ignoring)
SM_CUDA_PASS(sm_warp_pixel, sm_warp)
SM_CUDA_PASS(sm_double_pixel, sm_rescaling)
SM_CUDA_PASS(sm_halve_pixel, sm_rescaling)
