#pragma once

#include "kernels/ops/keypoints/surf/routines.h"
#include "kernels/runtime/cuda/launch.cuh"

void pack_quads(sm_lane *lane, uint32_t *quads, const sm_image *grey);
void describe_keypoints(sm_lane *lane, const sm_describing *d, const sm_features *f);
