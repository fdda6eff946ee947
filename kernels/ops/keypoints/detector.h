/* The seam between a detector of keypoints and what is done with them. */
#pragma once

#include "kernels/runtime/op.h"

SM_BEGIN_C

typedef struct {
    float x, y;
    float size;  /* its diameter */
    float angle; /* in degrees, clockwise on the screen from +x */
    float response;
    int8_t octave, layer;
    int16_t laplacian;
} sm_keypoint;

/* The strongest comes first, and no two tie. */
SM_SHARED bool sm_keypoint_precedes(const sm_keypoint *a, const sm_keypoint *b) {
    return a->response != b->response ? a->response > b->response
           : a->size != b->size       ? a->size > b->size
           : a->octave != b->octave   ? a->octave > b->octave
           : a->y != b->y             ? a->y > b->y
           : a->x != b->x             ? a->x < b->x
           : a->angle != b->angle     ? a->angle < b->angle
                                      : a->laplacian > b->laplacian;
}

/* Puts the first `kept` of them in `to`, in order. It may reorder `all`, and take a second copy of
 * them from the lane. */
void sm_keep_strongest(sm_lane *lane, sm_keypoint *to, int kept, sm_keypoint *all, int count);
void sm_keep_strongest_cuda(sm_lane *lane, sm_keypoint *to, int kept, sm_keypoint *all, int count);

/* What descriptors are wanted for. Those to be matched have a length of about 1, or 0. For an
 * index SIFT favours large keypoints, which outlast shrinking and blur. */
typedef enum { SM_UNDESCRIBED, SM_TO_LIST, SM_TO_MATCH, SM_TO_INDEX } sm_describing_for;

enum { SM_MOST_LAYERS = 8 }; /* that are searched in an octave */

/* In a lane's memory. */
typedef struct {
    int count, found;       /* after and before the cap */
    int length;             /* of a descriptor: a multiple of 32 */
    bool oriented;          /* the angles mean something */
    sm_keypoint *keypoints; /* the strongest first */
    float *descriptors;     /* NULL if they weren't asked for */
} sm_features;

typedef struct {
    int count, length;
    size_t scratch; /* the features included */
    double work;
    size_t host_scratch;
} sm_feature_limits;

/* A detector reads its own parameters from the arguments of whatever operation uses it. */
typedef struct {
    sm_feature_limits (*limits)(const sm_args *args, sm_shape picture, bool masked);

    /* The picture is u8 or u16, and `mask` may be NULL. The counts are known on return; the rest
     * may still be queued. Only the features' two blocks are left on the lane. */
    sm_features (*detect)(sm_lane *lane, const sm_args *args, const sm_image *picture,
                          const sm_image *mask, sm_describing_for purpose);

    double bias;  /* how far right and down of what they mark its points lie */
    int decimals; /* of its listed descriptors */
} sm_detector;

extern const sm_detector sm_surf_detector, sm_sift_detector;

SM_END_C
