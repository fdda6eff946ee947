/* The seam between a detector of keypoints and what is done with them. */
#pragma once

#include "kernels/runtime/op.h"

SM_BEGIN_C

typedef struct {
    float x, y;
    float size;  /* its diameter */
    float angle; /* in degrees, clockwise on the screen from +x */
    float response;
    int16_t octave, laplacian;
} sm_keypoint;

/* In a lane's memory. */
typedef struct {
    int count, found;       /* after and before the cap */
    int length;             /* of a descriptor: a multiple of 32 */
    bool oriented;          /* the angles mean something */
    sm_keypoint *keypoints; /* the strongest first */
    float *descriptors;     /* each of length 1, or 0; NULL if they weren't asked for */
} sm_features;

typedef struct {
    int count, length;
    size_t scratch; /* the features included */
    double work;
} sm_feature_limits;

/* A detector reads its own parameters from the arguments of whatever operation uses it. */
typedef struct {
    sm_feature_limits (*limits)(const sm_args *args, sm_shape picture, bool masked);

    /* The picture is u8 or u16, and `mask` may be NULL. The counts are known on return; the rest
     * may still be queued. Only the features' two blocks are left on the lane. */
    sm_features (*detect)(sm_lane *lane, const sm_args *args, const sm_image *picture,
                          const sm_image *mask, bool describe);
} sm_detector;

typedef enum { SM_SURF, SM_DETECTOR_COUNT } sm_detector_id;

extern const sm_detector sm_surf_detector;

SM_END_C
