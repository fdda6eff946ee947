#include "kernels/ops/mosaic/auction.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_split_entry, sm_splitting)
