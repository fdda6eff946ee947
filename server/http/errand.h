/* A request that is answered on the store's threads, which may wait for the disk. */
#pragma once

#include "server/http/exchange.h"

/* Fills in the reply, or fails. */
typedef bool sm_errand(sm_exchange *exchange, sm_form *query, sm_error *error);

/* Writers are `lengthy`, since they wait for each other. */
void sm_run_errand(sm_exchange *exchange, sm_errand *errand, bool lengthy);

/* Takes a place in the queue, or fills in the reply. */
bool sm_admit(sm_exchange *exchange);
