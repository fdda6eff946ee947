/* What GET /metrics counts. Thread-safe, and without locks. */
#pragma once

#include "server/api/common/context.h"
#include "server/http/router.h"

/* NULL without memory. free() ends it. */
sm_metrics *sm_metrics_open(const sm_route *table);

/* `route` may be NULL. */
void sm_count_request(sm_metrics *m, const sm_route *route, int status, double milliseconds);

/* Counts a job that has ended: its time, and if it has succeeded what it did. */
void sm_count_job(const sm_exchange *exchange, const sm_job *job);
