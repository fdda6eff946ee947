/* The parameters that shape any operation's reply, and the choice of its format. */
#pragma once

#include "server/jobs/job.h"

extern const sm_param sm_output_params[];

/* Like sm_args_set, but knows other names for the formats, such as jpg. */
bool sm_output_set(sm_args *output, int index, const char *text, sm_error *error);

/* Sets a planned job's codec and encoding, and says whether the reply is JSON. */
bool sm_output_choose(const sm_args *output, const char *accept, sm_job *job, bool *json);
