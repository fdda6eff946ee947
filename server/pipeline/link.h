/* Turns the names in a job's steps into the indices of values.
 *
 * A name is a file's, or one that a step gives with `as`. It holds from there on. An input that a
 * step doesn't name is the step before's picture if it is `image`, and otherwise the latest picture
 * with the input's own name. So those names, such as `other` and `mask`, may be given again. */
#pragma once

#include "server/pipeline/job.h"

/* Fails for text that cannot name a picture. */
bool sm_check_name(const char *name, sm_error *error);

/* Call once all files and nodes are there. */
bool sm_link(sm_job *job);

/* The value with this name after the last step. With none, the error lists the names. */
int sm_find_value(const sm_job *job, const char *name, sm_error *error);

/* Ends an error with the names that exist, and is false. */
bool sm_list_names(const sm_job *job, sm_error *error);
