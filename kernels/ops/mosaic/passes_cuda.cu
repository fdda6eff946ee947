#include "kernels/ops/mosaic/auction.h"
#include "kernels/ops/mosaic/grout.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_split_entry, sm_splitting)
SM_CUDA_PASS(sm_grout_pixel, sm_grouting)
