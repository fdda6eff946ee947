#include "kernels/ops/regions/holes.h"
#include "kernels/ops/regions/shapes.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_fill_hole, sm_holes)
SM_CUDA_PASS(sm_rank_root, sm_shapes)
SM_CUDA_PASS(sm_label_pixel, sm_shapes)
SM_CUDA_PASS(sm_add_span, sm_shapes)
