#include "server/http/errand.h"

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
    if (!exchange->service->draining && sm_scheduler_enter(exchange->service->scheduler, &error))
        return true;
    sm_reply_problem(&exchange->reply, &error);
    return false;
}

static void run(void *context, int worker) {
    (void)worker;
    running *r = context;
    sm_exchange *exchange = r->exchange;
    if (r->error.code != SM_OK || !r->errand(exchange, &r->query, &r->error))
        sm_reply_problem(&exchange->reply, &r->error);
    sm_form_clear(&r->query);
    free(r);
    sm_scheduler_leave(exchange->service->scheduler);
    sm_exchange_resume(exchange);
}

void sm_run_errand(sm_exchange *exchange, sm_errand *errand, bool lengthy) {
    running *r = calloc(1, sizeof *r);
    if (!r)
        sm_reply_json(&exchange->reply, 0, NULL);
    if (!r || !sm_admit(exchange)) {
        free(r);
        return;
    }
    *r = (running){exchange, errand, .task = {run, r, lengthy}};
    sm_exchange_query(exchange, &r->query, &r->error);
    sm_exchange_suspend(exchange);
    sm_pool_post(exchange->service->storage, &r->task);
}
