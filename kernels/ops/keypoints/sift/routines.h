/* The routines of SIFT that a back end supplies. Pointers are to a lane's memory, and `work` is
 * that of one window of gradients. */
#pragma once

#include "kernels/ops/keypoints/sift/descriptor.h"

SM_BEGIN_C

enum { SM_SIFT_SEARCH_WORK = 16 }; /* for each place */

typedef struct {
    /* Appends the blobs of all octaves, in any order. */
    void (*search)(sm_lane *lane, const sm_sift_search *s);

    /* Appends each blob's keypoints, in any order; or nothing, if the blobs have overflowed. */
    void (*orient)(sm_lane *lane, const sm_sift_orienting *o, double work);

    void (*describe)(sm_lane *lane, const sm_sift_describing *d, double work);
} sm_sift_routines;

const sm_sift_routines *sm_sift_cpu_routines(void);
const sm_sift_routines *sm_sift_cuda_routines(void);

SM_END_C
