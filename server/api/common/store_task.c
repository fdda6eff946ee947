#include "server/api/common/store_task.h"

#include <stdlib.h>

typedef struct {
    sm_exchange *exchange;
    sm_store_task *store_task;
    sm_form query;
    sm_error error;
    sm_task task;
} running;

bool sm_admit(sm_exchange *exchange) {
    sm_error error = sm_draining;
    const sm_service *service = exchange->service;
    if ((exchange->awaited ? service->closed : service->draining) ||
        !sm_scheduler_enter(exchange->api->scheduler,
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
    sm_scheduler_leave(exchange->api->scheduler);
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
    *r = (running){exchange, store_task, .task = {run, r, low_priority, exchange->cancel}};
    sm_form_read_query(&r->query, exchange, &r->error);
    sm_thread_pool_post(exchange->api->storage, &r->task);
}

void sm_run_store_task(sm_exchange *exchange, sm_store_task *store_task, bool low_priority) {
    if (sm_admit(exchange))
        sm_end_with_store_task(exchange, store_task, low_priority);
}
