/* What a planned job does, stage by stage. The scheduler decides when, and on which thread. */
#pragma once

#include "server/pipeline/job.h"

/* The stage that comes next: SM_DECODE and SM_ENCODE are for the host, SM_RUN for a lane, and
 * SM_STAGE_COUNT says that the job has ended. A run may be followed by SM_DECODE and a second run,
 * if the device has declined a file. */
sm_stage sm_job_next(const sm_job *job);

void sm_job_decode(sm_job *job, const sm_cancel_token *cancel);

/* Leaves the lane idle and empty. */
void sm_job_run(sm_job *job, sm_lane *lane, sm_cancel_token *cancel);

void sm_job_encode(sm_job *job, const sm_cancel_token *cancel);
