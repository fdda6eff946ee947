/* A mosaic as a Deep Zoom pyramid of JPEGs in a zip. It is made a piece at a time, so it may be far
 * larger than a picture may. The job's last node only chooses the tiles, and has no picture. */
#pragma once

#include "server/pipeline/plan.h"

enum { SM_PYRAMID_TILE = 512 }; /* a side of each JPEG */

/* Once the nodes are planned: fails unless the last is a mosaic that can be made so. */
bool sm_plan_pyramid(sm_job *job, const sm_encoding *how);

/* What it takes besides the nodes: on the host, and on the lane. */
sm_memory sm_pyramid_memory(const sm_job *job, const sm_backend *backend);

/* After the last node's run, while that has its image and its set. It leaves the job's zip open,
 * with room for the result and a page. A failure is left in the lane. */
void sm_make_pyramid(sm_job *job, sm_lane *lane);
