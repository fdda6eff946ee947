/* Runs stored jobs, each by handing its request to its route again, with no connection.
 *
 * One thread, the dispatcher, claims jobs while there is room, writes down their progress, and
 * learns from that if they have been cancelled. It also deletes the jobs of revoked keys, and
 * surveys the namespaces. Each job has a thread of its own, which mostly waits. A sender who has no
 * job running gets a spare slot, however busy others keep the daemon. A job whose runner has died
 * never runs beside another such, so that the guilty one takes no other with it. */
#pragma once

#include "server/api/common/context.h"

/* Sets the API's `runner`, which claims no job until it is started. */
bool sm_runner_open(sm_api *api, sm_error *error);
void sm_runner_start(sm_runner *runner);

/* Call once it is idle. Takes NULL. */
void sm_runner_close(sm_runner *runner);

/* Says that there may be a new job. */
void sm_runner_wake(sm_runner *runner);

/* Whether no job runs. It claims none once the service is leaving. */
bool sm_runner_is_idle(const sm_runner *runner);

/* Sends the jobs that are running back to the queue. */
void sm_runner_stop_work(sm_runner *runner);

/* Stored jobs in a state, as of the last second; -1 while the store cannot be used. */
int sm_runner_count(const sm_runner *runner, sm_job_state state);
