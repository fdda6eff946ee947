/* All that is decided about a job before a pixel is decoded, in the order of these functions. A
 * failure is left in the job. */
#pragma once

#include "server/pipeline/job.h"

typedef struct {
    size_t host, device;
} sm_memory;

/* Reads the inputs' headers, and checks each step against what the one before it gives. */
bool sm_plan_steps(sm_job *job, size_t max_pixels);

/* Once its delivery is chosen: what is drawn, and what becomes of colour profiles. */
bool sm_plan_delivery(sm_job *job, size_t max_pixels);

/* The most that its results take in a JSON reply. */
size_t sm_job_text(const sm_job *job);

/* The most memory that it takes on a back end. */
sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend);

/* Gives the back end's device as much of the decoding and encoding as it can do. */
void sm_job_route(sm_job *job, const sm_backend *backend);
