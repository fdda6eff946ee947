/* POST /v1/ops/{op}: from a request to a job, and from the finished job to a reply. */
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "server/http/bind.h"
#include "server/http/outcome.h"
#include "server/http/output.h"
#include "server/http/routes.h"
#include "server/log.h"

/* Bodies and embedded pictures beyond these sizes are dealt with on the host pool, where they hold
 * up neither a connection's thread nor a lane. */
enum { LARGE_BODY = 8 << 20, LARGE_TEXT = 64 << 10 };

typedef struct {
    sm_exchange *exchange;
    const char *content_type, *accept;
    sm_form form;
    sm_job job;
    sm_ticket ticket;
    sm_task task;
    bool json;
} operation;

static void run_now_or_defer(operation *o, void (*run)(void *context, int worker), bool defer) {
    o->task = (sm_task){.run = run, .context = o};
    if (defer)
        sm_scheduler_defer(o->exchange->service->scheduler, &o->task);
    else
        run(o, 0);
}

/* curl -d drops newlines and stops at a zero byte, and marks the rest as a web form. */
static void explain_mangling(operation *o) {
    const sm_buffer *body = &o->exchange->body;
    const sm_code code = o->job.error.code;
    if ((code == SM_DAMAGED_IMAGE || code == SM_UNSUPPORTED_FORMAT) &&
        strcasestr(o->content_type, "x-www-form-urlencoded") &&
        !memchr(body->data, '\n', body->size) && !memchr(body->data, '\r', body->size))
        sm_error_append(&o->job.error, ". If it was sent with curl -d, which alters files, use "
                                       "--data-binary @FILE");
}

static void answer(void *context, int worker) {
    (void)worker;
    operation *o = context;
    sm_exchange *exchange = o->exchange;
    explain_mangling(o);
    if (o->job.error.code == SM_INTERNAL)
        sm_log("request %s: %s", exchange->id, o->job.error.detail);
    sm_reply_outcome(&exchange->reply, &o->job, o->ticket.device, o->json);
    sm_job_clear(&o->job);
    sm_form_clear(&o->form);
    free(o);
    sm_scheduler_leave(exchange->service->scheduler);
    sm_exchange_resume(exchange);
}

static void on_done(void *context) {
    operation *o = context;
    run_now_or_defer(o, answer, o->json && o->job.picture.size > LARGE_TEXT);
}

static void start(void *context, int worker) {
    operation *o = context;
    const sm_service *service = o->exchange->service;
    sm_args output;
    if (o->job.error.code == SM_OK &&
        sm_form_read(&o->form, o->content_type, sm_buffer_bytes(&o->exchange->body),
                     &o->job.error) &&
        sm_bind(&o->form, &o->job, &output) &&
        sm_job_plan(&o->job, service->settings->max_pixels) &&
        sm_output_choose(&output, o->accept, &o->job, &o->json))
        sm_scheduler_submit(service->scheduler, &o->ticket);
    else
        answer(o, worker);
}

static operation *admit(sm_service *service, sm_error *error) {
    if (service->draining) {
        sm_error_set(error, SM_NOT_READY, "the daemon is shutting down; try again shortly");
        return NULL;
    }
    operation *o = calloc(1, sizeof *o);
    if (o ? sm_scheduler_enter(service->scheduler, error) : sm_fail_memory(error))
        return o;
    free(o);
    return NULL;
}

void sm_handle_op(sm_exchange *exchange) {
    const sm_op *op = sm_subject_op(exchange);
    sm_error error;
    operation *o = op ? admit(exchange->service, &error) : NULL;
    if (!o) {
        if (op)
            sm_reply_problem(&exchange->reply, &error);
        return;
    }
    o->exchange = exchange;
    o->content_type = sm_exchange_header(exchange, "Content-Type");
    o->accept = sm_exchange_header(exchange, "Accept");
    o->ticket = (sm_ticket){.job = &o->job, .arrived = sm_now(), .done = on_done, .context = o};
    sm_job_init(&o->job, op);
    sm_exchange_query(exchange, &o->form, &o->job.error);

    const sm_bytes body = sm_buffer_bytes(&exchange->body);
    const bool json = sm_body_kind_of(o->content_type, body) == SM_JSON_BODY;
    sm_exchange_suspend(exchange);
    run_now_or_defer(o, start, body.size > (json ? LARGE_TEXT : LARGE_BODY));
}
