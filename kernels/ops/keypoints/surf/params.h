/* SURF's parameters. They begin the table of each operation that can use it. */
#pragma once

#include "kernels/ops/keypoints/features.h"
#include "kernels/ops/keypoints/surf/hessian.h"

/* clang-format off */
#define SM_SURF_PARAMS \
    {"hessian_threshold", SM_PARAM_NUMBER, "100", \
     "The least response of a SURF keypoint; higher finds fewer.", .min = 0, .max = 1e9}, \
    {"octaves", SM_PARAM_INTEGER, "4", \
     "How many times the size of SURF's filters doubles.", .min = 1, .max = SM_SURF_MAX_OCTAVES}, \
    {"extended", SM_PARAM_BOOLEAN, "false", .help = "SURF descriptors of 128 values, not 64."}, \
    {"upright", SM_PARAM_BOOLEAN, "false", \
     .help = "Skips SURF's orientation, for pictures that are not turned."}
/* clang-format on */
