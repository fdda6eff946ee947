/* The parameters that shape any operation's reply, and the choice of its format. */
#pragma once

#include "server/pipeline/job.h"

extern const sm_param sm_output_params[];

/* For a picture of this shape, from an operation that `measures` or not. */
bool sm_output_choose(const sm_args *output, const char *accept, sm_shape shape, bool measures,
                      sm_delivery *delivery, sm_error *error);
