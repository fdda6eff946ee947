#pragma once

#include "server/pipeline/job.h"

/* Makes a job a pipeline, from the JSON text of `steps`, which is NULL if none came. A failure is
 * left in the job. */
bool sm_read_steps(const char *text, size_t max_steps, sm_job *job);
