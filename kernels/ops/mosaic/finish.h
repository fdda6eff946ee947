/* What is done around the laying of tiles: the picture is cropped to the grid before, and
 * afterwards laid over the tiles, which are then moved apart. */
#pragma once

#include "kernels/ops/mosaic/parts.h"

typedef struct {
    bool covers;
    double overlay;
    int gap;
    const double *background; /* a colour's four numbers */
} sm_finish_plan;

sm_shape sm_finished_shape(const sm_mosaic_plan *p, sm_finish_plan f);

/* Adds to the call's estimates. */
void sm_size_finish(sm_call *call, const sm_mosaic_plan *p, sm_finish_plan f);

void sm_make_finished_mosaic(sm_call *call, const sm_mosaic_plan *p, sm_finish_plan f,
                             sm_lane *lane, const sm_mosaic_routines *routines);
