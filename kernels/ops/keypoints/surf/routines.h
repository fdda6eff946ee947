/* The routines of SURF that a back end supplies. Pointers are to a lane's memory. */
#pragma once

#include "kernels/ops/keypoints/surf/descriptor.h"

SM_BEGIN_C

enum { SM_DESCRIBING_SCRATCH = 480 }; /* bytes for each keypoint */

typedef struct {
    /* Fills the octave's responses, and appends its keypoints in any order. */
    void (*search)(sm_lane *lane, const sm_octave *octave, sm_keypoint *found, int *count);

    /* In a layout of its own, with room for a multiple of four rows. */
    void (*pack)(sm_lane *lane, uint32_t *quads, const sm_image *grey);

    /* Sets the angles, and the descriptors if there is room for them. */
    void (*describe)(sm_lane *lane, const sm_describing *d, const sm_features *features);
} sm_surf_routines;

const sm_surf_routines *sm_surf_cpu_routines(void);
const sm_surf_routines *sm_surf_cuda_routines(void);

SM_END_C
