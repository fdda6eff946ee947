#pragma once

#include "server/http/request.h"
#include "server/store/stored_jobs.h"

/* Logs a request that has ended, as a line of JSON. It leaves out whatever could be a secret: the
 * query, headers, a path that is no route, and most of a job's id and of a key's digest. */
void sm_record_request(const sm_request *r, int status);

/* Logs a stored job that has ended. */
void sm_record_job(const sm_stored_job *job, const sm_reply *reply);
