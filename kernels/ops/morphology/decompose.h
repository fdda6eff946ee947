/* Erodes or dilates by any element, as a short series of a back end's passes. */
#pragma once

#include "kernels/ops/morphology/element.h"
#include "kernels/ops/morphology/passes.h"

typedef struct {
    sm_lane *lane;
    const sm_passes *passes;
    sm_element element;
    int iterations;
    int done, due; /* of those in all its passes, for its progress */
} sm_morph;

/* `to` and `from` have one shape and don't overlap. */
void sm_morph_apply(sm_morph *morph, const sm_image *to, const sm_image *from, bool dilate);

/* The most that it takes from the lane. */
size_t sm_morph_scratch(const sm_element *element, int iterations, sm_shape shape);
