/* What the operations on keypoints share: choosing a detector, and listing what it finds. */
#pragma once

#include "kernels/ops/keypoints/detector.h"

/* The inputs after `image`: `other`, in which it is sought, and `mask`. */
enum { SM_SCENE = SM_IMAGE + 1, SM_SEARCH_MASK };

#define SM_SEARCH_MASK_INPUT                                                                       \
    { "mask", "Keypoints of image are sought only where it is not zero.", .is_mask = true }

extern const char *const sm_descriptor_forms[];

/* Rows for a table of parameters. The first two are every detector's, and follow SURF's own. */
/* clang-format off */
#define SM_DETECTOR_PARAMS \
    {"layers", SM_PARAM_INTEGER, "3", \
     "How many scales are searched in each octave (a doubling of size).", \
     .min = 1, .max = SM_MOST_LAYERS}, \
    {"max_keypoints", SM_PARAM_INTEGER, "20000", \
     "The most keypoints to keep; the strongest are kept.", .min = 1, .max = 1000000}
#define SM_SIFT_PARAMS \
    {"contrast_threshold", SM_PARAM_NUMBER, "0.04", \
     "The least contrast of a SIFT keypoint; higher finds fewer.", .min = 0, .max = 1}, \
    {"edge_threshold", SM_PARAM_NUMBER, "10", \
     "How elongated, like an edge, a SIFT keypoint may be; lower finds fewer.", \
     .min = 1, .max = 1000}, \
    {"sigma", SM_PARAM_NUMBER, "1.6", \
     "The Gaussian blur of SIFT's first scale, as a standard deviation.", .min = 0.5, .max = 5}
#define SM_KEYPOINT_PARAMS \
    {"descriptors", SM_PARAM_CHOICE, "array", \
     "How descriptors are given; base64 is of little-endian f32.", .choices = sm_descriptor_forms}
/* clang-format on */

extern const sm_field sm_keypoint_result[];
extern const sm_op sm_op_sift;

/* The one that the call's `detector` names, or else its operation. */
const sm_detector *sm_detector_of(const sm_call *call);

/* Checks the pictures, and that a mask has the size of `image`. */
bool sm_check_feature_inputs(const sm_call *call, sm_error *error);
sm_feature_limits sm_limits_for(const sm_call *call, int input);
sm_features sm_detect_in(const sm_call *call, sm_lane *lane, int input, sm_describing_for purpose);

bool sm_plan_keypoints(sm_call *call, sm_error *error);
void sm_run_keypoints(sm_call *call, sm_lane *lane);
struct json_t *sm_report_keypoints(const sm_call *call);
bool sm_list_keypoints(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to);
