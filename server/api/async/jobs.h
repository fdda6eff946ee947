/* Requests that become stored jobs, and /v1/jobs. runner.c runs them. */
#pragma once

#include "server/api/common/context.h"

/* Stores a request that has been checked, and fills in its 202. It blocks. */
bool sm_store_request(sm_exchange *exchange, sm_error *error);

/* Ends an admitted exchange with sm_store_request, on the store's threads. */
void sm_postpone(sm_exchange *exchange);

sm_handler sm_get_job, sm_get_result, sm_delete_job;
