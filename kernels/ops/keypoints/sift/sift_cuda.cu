#include "kernels/ops/keypoints/sift/descriptor.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_find_blobs, sm_sift_search)
SM_CUDA_PASS(sm_orient_blob, sm_sift_describing)
SM_CUDA_PASS(sm_describe_square, sm_sift_describing)
SM_CUDA_PASS(sm_scale_descriptor, sm_sift_describing)
