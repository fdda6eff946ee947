/* The API as a whole: its table of routes, and the threads and counters behind them. These
 * functions are for the main thread. */
#pragma once

#include "server/api/common/context.h"

/* Takes an API with its service, settings, scheduler and stores, and makes it that service's
 * application. Close it even after a failure. */
bool sm_api_open(sm_api *api, sm_error *error);

/* Lets stored jobs run. From then on the service must drain before it is closed. */
void sm_api_start(sm_api *api);

/* Ends the waiting work that has run out of time or lost its client. Call it several times a
 * second. */
void sm_api_patrol(sm_api *api);

/* Whether no request holds a place in the queue, and no stored job runs. */
bool sm_api_is_idle(const sm_api *api);

/* Sends the stored jobs that are running back to their queue. */
void sm_api_stop_stored_jobs(sm_api *api);

/* Call once it is idle, and the HTTP server is closed. */
void sm_api_close(sm_api *api);
