/* A reply that holds several files: a job's outputs, and its JSON reply as `result`. */
#pragma once

#include "server/http/reply.h"
#include "server/pipeline/job.h"

/* These give the reply its body and its type. They are false when memory has run out, or the cancel
 * token has fired. */
bool sm_bundle_as_multipart(sm_reply *reply, const sm_job *job, sm_bytes result,
                            const sm_cancel_token *cancel);
bool sm_bundle_as_zip(sm_reply *reply, const sm_job *job, sm_bytes result,
                      const sm_cancel_token *cancel);

/* Ends the zip that a pyramid's run has begun, with a page that shows it. */
bool sm_bundle_pyramid(sm_reply *reply, const sm_job *job, const sm_cancel_token *cancel);
