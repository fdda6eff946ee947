/* All that is decided about a linked job before a pixel is decoded, in the order of these
 * functions. */
#pragma once

#include "server/pipeline/job.h"

typedef struct {
    size_t host, device;
} sm_memory;

/* Reads the headers of the files that are used, where that is still to be done, and gives every
 * value its shape. */
bool sm_plan_nodes(sm_job *job, size_t max_pixels, const sm_cancel_token *cancel);

/* Once each output has its format: counts the values' uses, and decides what is drawn, which files
 * shrink as they are decoded, and what becomes of colour profiles. */
bool sm_plan_outputs(sm_job *job, size_t max_pixels);

/* The most that its results take as JSON in the reply. */
size_t sm_job_text(const sm_job *job);

/* The most memory that it holds at any one time on a back end. */
sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend);

/* Gives the back end's device as much of the decoding and encoding as it can do. */
void sm_job_route(sm_job *job, const sm_backend *backend);
