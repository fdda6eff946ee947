#pragma once

#include "server/http/reply.h"
#include "server/pipeline/job.h"

/* Makes the reply to a job that has ended on `device`, or on none, and takes over its picture. */
void sm_reply_outcome(sm_reply *reply, sm_job *job, const char *device,
                      const sm_cancel_token *cancel);
