#pragma once

#include "server/http/form.h"
#include "server/jobs/job.h"

/* Gives each of a form's items its place: among the job's inputs, its arguments, or the output's.
 * They borrow from the form. A failure is left in the job. */
bool sm_bind(sm_form *form, sm_job *job, sm_args *output);
