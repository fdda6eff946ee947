/* What a job takes from collections: `reference=NAME/KEY` in place of a file, and the set that a
 * search reads. */
#pragma once

#include "server/api/common/context.h"
#include "server/pipeline/job.h"

/* The parameter that an operation has if it takes `other`. */
extern const sm_param sm_reference_param;

bool sm_takes_reference(const sm_op *op);

/* Gives the job a file of this name, whose bytes are still to come. It borrows both texts. */
bool sm_add_reference(sm_job *job, const char *name, const char *reference);

bool sm_needs_collections(const sm_job *job);

/* Blocks, if the job needs them. A failure is left in the job. The files count among the uploads
 * until they are dropped, which is due either way. */
bool sm_read_collections(const sm_exchange *exchange, sm_job *job);
void sm_drop_references(const sm_exchange *exchange, sm_job *job);
