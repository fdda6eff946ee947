/* What `align` takes from `match`. */
#pragma once

#include "kernels/ops/keypoints/features.h"
#include "kernels/ops/keypoints/homography.h"

/* clang-format off */
#ifdef SM_WITHOUT_SURF
#define SM_EVERY_DETECTORS_PARAMS SM_DETECTOR_PARAMS, SM_SIFT_PARAMS
#define SM_USUAL_DETECTOR "sift"
#define SM_EAGER_DETECTOR "&contrast_threshold=0.01"
#else
#include "kernels/ops/keypoints/surf/params.h"
#define SM_EVERY_DETECTORS_PARAMS SM_SURF_PARAMS, SM_DETECTOR_PARAMS, SM_SIFT_PARAMS
#define SM_USUAL_DETECTOR "surf"
#define SM_EAGER_DETECTOR "&hessian_threshold=1" /* for examples */
#endif

#define SM_MATCH_PARAMS \
    SM_EVERY_DETECTORS_PARAMS, \
    {"descriptors", SM_PARAM_CHOICE, "array", \
     "Has no effect here, since no descriptors are returned.", .choices = sm_descriptor_forms}, \
    {"detector", SM_PARAM_CHOICE, SM_USUAL_DETECTOR, \
     "The algorithm that finds the keypoints.", .choices = sm_detectors}, \
    {"ratio", SM_PARAM_NUMBER, "0.8", \
     "The ratio test: a match's distance must be under this share of the second best's. " \
     "Lower keeps fewer, surer matches.", .min = 0, .max = 1}, \
    {"tolerance", SM_PARAM_NUMBER, "3", \
     "How far from where the homography puts it a match may lie and still be an inlier, " \
     "in pixels of other.", .min = 0.01, .max = 1000}, \
    {"model", SM_PARAM_CHOICE, "homography", \
     "How the pictures may differ. affine has no perspective, similarity only turns, scales and " \
     "shifts, and translation only shifts.", .choices = sm_motions}

#define SM_MATCH_FIELDS \
    {"count", "integer", .help = "How many matches pass the ratio test."}, \
    {"inliers", "integer", .help = "How many of them fit the homography."}, \
    {"keypoints", "array", .help = "How many keypoints were used, in image and in other.", \
     .items = SM_EACH(.type = "integer"), .length = 2}, \
    {"found", "array", .help = "How many were found in each, before max_keypoints was applied.", \
     .items = SM_EACH(.type = "integer"), .length = 2}, \
    {"homography", "array", \
     .help = "3 rows of 3, from image to other; null if the pictures don't show the same thing.", \
     .nullable = true, \
     .items = SM_EACH(.type = "array", .items = SM_EACH(.type = "number"), .length = 3), \
     .length = 3}, \
    {"matches", "array", .help = "from, to, distance and inlier of each.", \
     .items = SM_EACH("pair", "object", .members = sm_pair_members)}
/* clang-format on */

extern const char *const sm_detectors[], *const sm_motions[];
extern const sm_field sm_pair_members[];

typedef struct {
    int count, inliers;
    int keypoints[2], found[2];
    bool oriented; /* the keypoints' angles mean something */
    bool fitted;   /* there is a homography */
    sm_homography homography;
    sm_match matches[];
} sm_match_measurements;

/* Sets the estimates for finding the matches. */
bool sm_plan_matching(sm_call *call, sm_error *error);

/* Makes the call's measurements and returns them, or NULL. */
sm_match_measurements *sm_find_matches(sm_call *call, sm_lane *lane);

/* Adds their homography and inliers, on the host. False if the lane has failed. */
bool sm_fit_matches(sm_match_measurements *t, const sm_call *call, sm_lane *lane);

struct json_t *sm_report_match(const sm_call *call);
bool sm_list_matches(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to);
