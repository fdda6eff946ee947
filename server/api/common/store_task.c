#include "server/api/common/store_task.h"

#include <stdlib.h>

typedef struct {
    sm_exchange *exchange;
    sm_store_task *store_task;
    sm_form query;
    sm_error error;
    sm_task task;
    sm_store store;
} running;

sm_turn sm_turn_for(const sm_exchange *exchange, bool low_priority) {
    return (sm_turn){&exchange->caller, (double)exchange->body.size, .low_priority = low_priority};
}

bool sm_admit(sm_exchange *exchange) {
    sm_error error = sm_draining;
    const sm_service *service = exchange->service;
    if ((exchange->awaited ? service->closed : service->draining) ||
        !sm_places_take(sm_scheduler_places(exchange->api->scheduler), &exchange->caller,
                        exchange->waits    ? SM_ANY_PLACE
                        : exchange->urgent ? SM_SPARE_PLACE
                                           : SM_USUAL_PLACE,
                        &error)) {
        sm_reply_problem(&exchange->reply, &error);
        return false;
    }
    sm_exchange_suspend(exchange);
    return true;
}

void sm_dismiss(sm_exchange *exchange) {
    sm_places_free(sm_scheduler_places(exchange->api->scheduler), &exchange->caller);
    sm_exchange_resume(exchange);
}

static void run(void *context, int worker) {
    (void)worker;
    running *r = context;
    sm_exchange *exchange = r->exchange;
    if (r->error.code != SM_OK || !sm_cancel_check(exchange->cancel, &r->error) ||
        !r->store_task(exchange, &r->query, &r->error))
        sm_reply_problem(&exchange->reply, &r->error);
    sm_form_clear(&r->query);
    free(r);
    sm_dismiss(exchange);
}

void sm_end_with_store_task(sm_exchange *exchange, sm_store_task *store_task, bool low_priority) {
    running *r = malloc(sizeof *r);
    if (!r) {
        sm_reply_json(&exchange->reply, 0, NULL);
        sm_dismiss(exchange);
        return;
    }
    *r = (running){exchange, store_task,
                   .task = {run, r, exchange->cancel, sm_turn_for(exchange, low_priority)}};
    r->store = sm_store_for(exchange->api->whole_store, &exchange->caller);
    exchange->store = &r->store;
    sm_form_read_query(&r->query, exchange, &r->error);
    sm_thread_pool_post(exchange->api->storage, &r->task);
}

void sm_run_store_task(sm_exchange *exchange, sm_store_task *store_task, bool low_priority) {
    if (sm_admit(exchange))
        sm_end_with_store_task(exchange, store_task, low_priority);
}
