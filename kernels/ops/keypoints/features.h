/* Operations on any detector's keypoints: listing them, matching two pictures, and aligning one
 * with the other. A detector declares its operations with these, and with its sm_detector_id as
 * their `variant`. */
#pragma once

#include "kernels/ops/keypoints/detector.h"

/* The inputs after `image`: `other`, in which it is sought, and `mask`. */
enum { SM_SCENE = SM_IMAGE + 1, SM_SEARCH_MASK };

extern const char *const sm_descriptor_forms[];

/* Rows for the end of an operation's table of parameters. */
/* clang-format off */
#define SM_KEYPOINT_PARAMS \
    {"descriptors", SM_PARAM_CHOICE, "array", \
     "How descriptors are given; base64 is of little-endian f32.", .choices = sm_descriptor_forms}
#define SM_MATCH_PARAMS \
    {"descriptors", SM_PARAM_CHOICE, "array", \
     "Accepted, and without effect here.", .choices = sm_descriptor_forms}, \
    {"ratio", SM_PARAM_NUMBER, "0.8", \
     "A match must be nearer than this times the next nearest.", .min = 0, .max = 1}, \
    {"tolerance", SM_PARAM_NUMBER, "3", \
     "How far off an inlier may be, in pixels of other.", .min = 0.01, .max = 1000}
#define SM_ALIGN_PARAMS \
    SM_MATCH_PARAMS, \
    {"fill", SM_PARAM_CHOICE, "black", \
     "What goes where the warped picture doesn't reach.", .choices = sm_fills}
/* clang-format on */

extern const char *const sm_fills[];
extern const sm_field sm_keypoint_result[], sm_match_result[];

/* Checks the pictures, and that a mask has the size of `image`. */
bool sm_check_feature_inputs(const sm_call *call, sm_error *error);
sm_feature_limits sm_limits_for(const sm_call *call, int input);
sm_features sm_detect_in(const sm_call *call, sm_lane *lane, int input, bool describe);

bool sm_plan_keypoints(sm_call *call, sm_error *error);
void sm_run_keypoints(sm_call *call, sm_lane *lane);
struct json_t *sm_report_keypoints(const sm_call *call);
bool sm_list_keypoints(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to);

bool sm_plan_match(sm_call *call, sm_error *error);
void sm_run_match(sm_call *call, sm_lane *lane);
struct json_t *sm_report_match(const sm_call *call);
bool sm_list_matches(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to);

/* Its result is a match's. */
bool sm_plan_align(sm_call *call, sm_error *error);
void sm_run_align(sm_call *call, sm_lane *lane);
