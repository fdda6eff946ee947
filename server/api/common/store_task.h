/* A request that is answered on the store's threads, which may wait for the disk. */
#pragma once

#include "server/api/common/context.h"
#include "server/api/common/form.h"

/* Fills in the reply, or fails. */
typedef bool sm_store_task(sm_exchange *exchange, sm_form *query, sm_error *error);

/* Writers are `low_priority`, since they wait for each other. */
void sm_run_store_task(sm_exchange *exchange, sm_store_task *store_task, bool low_priority);

/* Defines the handler sm_NAME for the store task NAME. */
#define SM_STORE_TASK_HANDLER(name, low_priority)                                                  \
    void sm_##name(sm_exchange *exchange) {                                                        \
        sm_run_store_task(exchange, name, low_priority);                                           \
    }

/* For a task whose cost is known only by the request's size. */
sm_turn sm_turn_for(const sm_exchange *exchange, bool low_priority);

/* Takes a place in the queue and suspends the exchange, or fills in the reply. */
bool sm_admit(sm_exchange *exchange);

/* One of these two follows sm_admit, and the exchange may then be gone. The first is for a reply
 * that is filled in. */
void sm_dismiss(sm_exchange *exchange);
void sm_end_with_store_task(sm_exchange *exchange, sm_store_task *store_task, bool low_priority);
