#pragma once

#include "server/api/common/form.h"
#include "server/pipeline/job.h"

/* Gives a pipeline its steps, before sm_bind. */
bool sm_bind_steps(sm_form *form, size_t max_steps, sm_job *job);

/* Gives each of a form's items its place: among the job's inputs, its arguments, or the output's.
 * They borrow from the form. A failure is left in the job. */
bool sm_bind(sm_form *form, sm_job *job, sm_args *output);

/* For other routes: every item must be one of `params`, or for sm_bind_settings, a file. */
bool sm_bind_all(sm_form *form, const sm_param *params, sm_args *args, sm_error *error);
bool sm_bind_settings(sm_form *form, const sm_param *params, sm_args *args, sm_error *error);
bool sm_bind_none(sm_form *form, sm_error *error);
