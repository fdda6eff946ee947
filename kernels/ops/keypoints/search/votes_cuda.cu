#include "kernels/ops/keypoints/search/votes.h"
#include "kernels/primitives/pass.cuh"

SM_CUDA_PASS(sm_cast_vote, sm_election)
SM_CUDA_PASS(sm_count_votes, sm_election)
