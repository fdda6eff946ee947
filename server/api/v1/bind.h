/* From a request's form to a job. */
#pragma once

#include "server/api/common/form.h"
#include "server/pipeline/job.h"

/* Makes and links the job for one operation, or with no `op` for the form's `steps`. Each item
 * becomes a file, an argument, or one of the `reply`'s arguments. All borrow from the form. */
bool sm_bind(sm_form *form, const sm_op *op, size_t max_steps, sm_job *job, sm_args *reply);

/* Plans a bound job whose nodes have their stored sets, and chooses its reply's formats. */
bool sm_plan_bound(sm_job *job, const sm_args *reply, const char *accept, size_t max_pixels,
                   const sm_cancel_token *cancel);
