#include "kernels/ops/mosaic/auction.h"
#include "kernels/ops/mosaic/halve.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_split_entry, sm_splitting)
SM_CUDA_PASS(sm_halve_rgb, sm_halving)
