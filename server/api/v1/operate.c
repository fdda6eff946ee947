/* POST /v1/ops/{op} and /v1/pipeline: from a request to a job, and from the finished job to a
 * reply. */
#include "server/api/v1/operate.h"

#include <stdlib.h>

#include "kernels/ops/mosaic/tiles.h"
#include "server/api/async/jobs.h"
#include "server/api/common/store_task.h"
#include "server/api/v1/bind.h"
#include "server/api/v1/handlers.h"
#include "server/api/v1/metrics.h"
#include "server/api/v1/outcome.h"
#include "server/api/v1/references.h"
#include "server/api/v1/tiles.h"
#include "server/base/log.h"
#include "server/codecs/apart.h"

/* Requests and replies beyond these sizes are dealt with on the codec threads, where they
 * hold up neither a connection's thread nor a lane. */
enum { LARGE_BODY = 8 << 20, LARGE_TEXT = 64 << 10, MANY_FILES = 4 };

typedef struct {
    sm_exchange *exchange;
    const sm_op *op;           /* NULL for a pipeline */
    const sm_dialect *dialect; /* NULL for /v1's own */
    sm_form form;
    sm_job job;
    sm_queue_entry entry;
    sm_task task;
    sm_args reply;
    sm_sent_tiles sent;
    sm_store store;
} operation;

static void run_now_or_defer(operation *o, void (*run)(void *context, int worker), bool defer) {
    o->task = (sm_task){run, o, .turn = sm_turn_for(o->exchange, false)};
    if (defer)
        sm_scheduler_defer(o->exchange->api->scheduler, &o->task);
    else
        run(o, 0);
}

static void discard(operation *o) {
    sm_drop_references(o->exchange, &o->job);
    sm_job_clear(&o->job);
    sm_form_clear(&o->form);
    sm_drop_tiles(o->exchange, &o->sent);
    sm_scheduler_retire(&o->entry);
    free(o);
}

static void answer(void *context, int worker) {
    (void)worker;
    operation *o = context;
    sm_exchange *exchange = o->exchange;
    sm_explain_mangling(exchange, &o->job.error);
    if (o->job.error.code == SM_INTERNAL)
        sm_log("request %s: %s", exchange->id, o->job.error.detail);
    sm_count_job(exchange, &o->job);
    exchange->device = o->entry.device;
    sm_reply_outcome(&exchange->reply, &o->job, o->entry.device, exchange->cancel);
    if (o->dialect && o->job.error.code == SM_OK)
        o->dialect->amend(exchange, &o->job);
    sm_exchange_hold_reply(exchange);
    discard(o);
    sm_dismiss(exchange);
}

static void postpone(operation *o) {
    sm_exchange *exchange = o->exchange;
    exchange->work = o->job.work;
    discard(o);
    sm_postpone(exchange);
}

/* Parts are only copied, where base64 and a zip's checksums take longer. */
static bool has_long_reply(const sm_job *job) {
    bool lists = false;
    size_t size = 0;
    for (int i = 0; i < job->node_count; i++)
        lists |= job->nodes[i].call.op->list != NULL;
    for (int i = 0; i < job->output_count; i++)
        size += job->outputs[i].file.size;
    return job->reply != SM_PICTURE_REPLY &&
           (lists || size > (job->reply == SM_MULTIPART_REPLY ? LARGE_BODY : LARGE_TEXT));
}

static void on_done(void *context) {
    operation *o = context;
    run_now_or_defer(o, answer, o->sent.store || has_long_reply(&o->job));
}

static bool plan(operation *o) {
    const sm_exchange *exchange = o->exchange;
    if (!sm_cancel_check(exchange->cancel, &o->job.error))
        return false;
    if (o->dialect)
        return o->dialect->plan(exchange, &o->form, &o->job);
    return sm_find_tiles(exchange, &o->form, &o->job, &o->sent) &&
           sm_read_collections(exchange, &o->job) &&
           sm_plan_bound(&o->job, &o->reply, exchange->accept, exchange->api->settings->max_pixels,
                         exchange->cancel);
}

/* A request that is to be stored is planned first, so that its sender hears of a mistake at once;
 * unless that would take decoding its tiles. */
static void submit(void *context, int worker) {
    operation *o = context;
    const bool postpones = o->exchange->postpones;
    if (!(postpones && sm_form_has_tiles(&o->form)) && !plan(o))
        answer(o, worker);
    else if (postpones)
        postpone(o);
    else
        sm_scheduler_submit(o->exchange->api->scheduler, &o->entry);
}

/* A header that a helper reads is waited for on the codec threads. */
static void plan_and_submit(operation *o) {
    bool waits = o->job.file_count > MANY_FILES;
    o->task = (sm_task){submit, o, o->exchange->cancel, sm_turn_for(o->exchange, false)};
    for (int i = 0; i < o->job.file_count; i++) {
        const sm_codec *codec = sm_codec_of(o->job.files[i].bytes);
        waits |= codec && sm_reads_apart(codec);
        o->task.turn.low_priority |= codec && codec->slow;
    }
    if (waits)
        sm_scheduler_defer(o->exchange->api->scheduler, &o->task);
    else
        submit(o, 0);
}

static void start(void *context, int worker) {
    operation *o = context;
    const sm_exchange *exchange = o->exchange;
    if (o->job.error.code != SM_OK ||
        !sm_form_read(&o->form, exchange->content_type, sm_spool_bytes(&exchange->body),
                      &o->job.error) ||
        !(o->dialect
              ? o->dialect->bind(&o->form, &o->job)
              : sm_bind(&o->form, o->op, exchange->api->settings->max_steps, &o->job, &o->reply))) {
        answer(o, worker);
    } else if (sm_job_takes(&o->job, &sm_tile_kind) || sm_needs_collections(&o->job)) {
        o->task = (sm_task){submit, o, exchange->cancel,
                            sm_turn_for(exchange, sm_form_has_tiles(&o->form))};
        sm_thread_pool_post(exchange->api->storage, &o->task);
    } else {
        plan_and_submit(o);
    }
}

static void operate(sm_exchange *exchange, const sm_op *op, const sm_dialect *dialect) {
    operation *o = calloc(1, sizeof *o);
    if (!o)
        sm_reply_json(&exchange->reply, 0, NULL);
    if (!o || !sm_admit(exchange)) {
        free(o);
        return;
    }
    o->exchange = exchange;
    o->entry = (sm_queue_entry){.job = &o->job,
                                .cancel = exchange->cancel,
                                .caller = &exchange->caller,
                                .waits = exchange->waits,
                                .done = on_done,
                                .context = o};
    o->store = sm_store_for(exchange->api->whole_store, &exchange->caller);
    exchange->store = &o->store;
    o->op = op;
    o->dialect = dialect;
    o->form.takes_any_file = !op;
    sm_form_read_query(&o->form, exchange, &o->job.error);

    const sm_bytes body = sm_spool_bytes(&exchange->body);
    const bool json = sm_body_kind_of(exchange->content_type, body) == SM_JSON_BODY;
    run_now_or_defer(o, start, body.size > (json ? LARGE_TEXT : LARGE_BODY));
}

void sm_handle_op(sm_exchange *exchange) {
    const sm_op *op = sm_subject_op(exchange);
    if (op)
        operate(exchange, op, NULL);
}

void sm_handle_pipeline(sm_exchange *exchange) {
    operate(exchange, NULL, NULL);
}

void sm_operate_in(sm_exchange *exchange, const sm_dialect *dialect) {
    operate(exchange, NULL, dialect);
}
