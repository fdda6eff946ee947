/* Draws a mosaic whose tiles have been chosen, whole or a part at a time. A pixel is the same
 * either way. A failure is left in the lane. */
#pragma once

#include "kernels/ops/mosaic/atlas.h"
#include "kernels/runtime/op.h"

typedef struct {
    sm_atlas atlas;
    sm_overlay overlay;
    int *cell_at;             /* by place in the finest grid */
    sm_placement *placements; /* of the part in hand */
} sm_drawing;

/* Adds to a call's estimates, for parts of up to this size. */
void sm_size_drawing(sm_call *call, const sm_mosaic_plan *p, sm_extent part);

/* The call has its measurements, and keeps its image and its set until the drawing is closed.
 * Close it even if that fails. The lane's memory is the caller's to release. */
bool sm_open_drawing(sm_drawing *d, const sm_call *call, sm_lane *lane, sm_extent part);
void sm_close_drawing(sm_drawing *d);

/* Fills `to` with the mosaic's pixels from `at` on, and waits for that. */
void sm_draw_part(sm_drawing *d, const sm_image *to, sm_point at);

/* Puts `part`, which is RGB, into `to` at half its size. */
void sm_halve_part(sm_lane *lane, const sm_image *to, sm_point at, const sm_image *part);

/* The plan of a mosaic's call, once that has been planned. */
sm_mosaic_plan sm_mosaic_plan_of(const sm_call *call);
