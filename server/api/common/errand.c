#include "server/api/common/errand.h"

#include <stdlib.h>

typedef struct {
    sm_exchange *exchange;
    sm_errand *errand;
    sm_form query;
    sm_error error;
    sm_task task;
} running;

bool sm_admit(sm_exchange *exchange) {
    sm_error error = sm_draining;
    const sm_service *service = exchange->service;
    if ((exchange->awaited ? service->closed : service->draining) ||
        !sm_scheduler_enter(service->scheduler, exchange->urgent, &error)) {
        sm_reply_problem(&exchange->reply, &error);
        return false;
    }
    sm_exchange_suspend(exchange);
    return true;
}

void sm_dismiss(sm_exchange *exchange) {
    sm_scheduler_leave(exchange->service->scheduler);
    sm_exchange_resume(exchange);
}

static void run(void *context, int worker) {
    (void)worker;
    running *r = context;
    sm_exchange *exchange = r->exchange;
    if (r->error.code != SM_OK || !sm_watch_check(exchange->watch, &r->error) ||
        !r->errand(exchange, &r->query, &r->error))
        sm_reply_problem(&exchange->reply, &r->error);
    sm_form_clear(&r->query);
    free(r);
    (exchange->reply.status ? sm_dismiss : sm_postpone)(exchange);
}

void sm_end_with_errand(sm_exchange *exchange, sm_errand *errand, bool lengthy) {
    running *r = malloc(sizeof *r);
    if (!r) {
        sm_reply_json(&exchange->reply, 0, NULL);
        sm_dismiss(exchange);
        return;
    }
    *r = (running){exchange, errand, .task = {run, r, lengthy, exchange->watch}};
    sm_exchange_query(exchange, &r->query, &r->error);
    sm_pool_post(exchange->service->storage, &r->task);
}

void sm_run_errand(sm_exchange *exchange, sm_errand *errand, bool lengthy) {
    if (sm_admit(exchange))
        sm_end_with_errand(exchange, errand, lengthy);
}
