#pragma once

#include "server/api/common/form.h"
#include "server/pipeline/job.h"

/* Gives a pipeline its steps, before sm_bind. */
bool sm_bind_steps(sm_form *form, size_t max_steps, sm_job *job);

/* Gives each of a form's items its place: among the job's inputs, its arguments, or the output's.
 * They borrow from the form. A failure is left in the job. */
bool sm_bind(sm_form *form, sm_job *job, sm_args *output);
