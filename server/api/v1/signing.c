#include "server/api/v1/signing.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/wait.h"
#include "kernels/ops/registry.h"
#include "server/api/v1/metrics.h"
#include "server/collections/kinds.h"
#include "server/pipeline/link.h"

typedef struct batch batch;

/* A job reports progress to its token, so it has one of its own. */
typedef struct {
    batch *batch;
    sm_raw_item *item;
    sm_cancel_token cancel;
    sm_job job;
    sm_queue_entry entry;
} signing;

struct batch {
    sm_exchange *exchange;
    signing *all;
    int started;

    pthread_mutex_t lock;
    pthread_cond_t ended;
    int running;
};

/* Samples that are no picture's become u8 first. */
static bool add_nodes(sm_job *job) {
    const sm_dtype dtype = job->files->header.shape.dtype;
    if (dtype != SM_U8 && dtype != SM_U16) {
        sm_job_node *node = sm_job_add_node(job, sm_op_find("convert", &job->error), false);
        if (!node || !sm_args_set(&node->call.args, sm_param_find(node->call.args.params, "dtype"),
                                  "u8", &job->error))
            return false;
    }
    return sm_job_add_node(job, &sm_op_sign, false);
}

/* The job takes over the item's header. */
static bool plan(signing *s) {
    const size_t max_pixels = s->batch->exchange->api->settings->max_pixels;
    sm_job *job = &s->job;
    sm_job_file *file = sm_job_add_file(job, "image", s->item->file);
    if (!file)
        return false;
    file->header = s->item->header;
    s->item->header = (sm_header){0};
    return add_nodes(job) && sm_link(job) && sm_plan_nodes(job, max_pixels, &s->cancel) &&
           sm_plan_outputs(job, max_pixels);
}

static void conclude(void *context) {
    signing *s = context;
    batch *b = s->batch;
    if (s->job.error.code == SM_OK)
        memcpy(s->item->made, sm_job_last(&s->job)->call.measurements, s->item->size);
    sm_count_job(b->exchange, &s->job);
    const bool blames_file = s->job.files && s->job.files->error.code != SM_OK;
    s->item->problem = blames_file ? s->job.files->error : s->job.error;
    sm_job_clear(&s->job);
    sm_scheduler_retire(&s->entry);
    pthread_mutex_lock(&b->lock);
    b->running--;
    pthread_cond_signal(&b->ended);
    pthread_mutex_unlock(&b->lock);
}

static void start(batch *b, sm_raw_item *item) {
    const sm_cancel_token *whole = b->exchange->cancel;
    signing *s = &b->all[b->started++];
    *s = (signing){
        b,
        item,
        {.deadline = whole->deadline, .allowed = whole->allowed, .setting = whole->setting},
        .entry = {.job = &s->job,
                  .cancel = &s->cancel,
                  .caller = &b->exchange->caller,
                  .waits = true,
                  .done = conclude,
                  .context = s}};
    pthread_mutex_lock(&b->lock);
    b->running++;
    pthread_mutex_unlock(&b->lock);
    if (plan(s))
        sm_scheduler_submit(b->exchange->api->scheduler, &s->entry);
    else
        conclude(s);
}

/* Sleeps while more than `most` run, and passes a cancellation on to them. */
static void wait_for(batch *b, int most) {
    pthread_mutex_lock(&b->lock);
    while (b->running > most) {
        for (int i = 0; i < b->started && sm_is_cancelled(b->exchange->cancel); i++)
            sm_cancel_now(&b->all[i].cancel, SM_CANCELLED);
        sm_wait_briefly(&b->ended, &b->lock);
    }
    pthread_mutex_unlock(&b->lock);
}

/* More jobs than lanes would only stand in the way of other requests. */
static void sign_all(void *context, sm_raw_item *const *items, int count, sm_error *error) {
    sm_exchange *exchange = context;
    const int lanes = sm_scheduler_lanes(exchange->api->scheduler);
    batch b = {exchange, malloc(count * sizeof *b.all), .lock = PTHREAD_MUTEX_INITIALIZER,
               .ended = PTHREAD_COND_INITIALIZER};
    if (!b.all)
        (void)sm_fail_memory(error);
    for (int i = 0; b.all && i < count && sm_cancel_check(exchange->cancel, error); i++) {
        start(&b, items[i]);
        wait_for(&b, lanes - 1);
    }
    wait_for(&b, 0);
    pthread_cond_destroy(&b.ended);
    pthread_mutex_destroy(&b.lock);
    free(b.all);
}

/* The files count among the uploads, as any job's do. If they took from the memory for jobs, their
 * own jobs could wait for it for ever. */
static bool hold(void *exchange, size_t size, const sm_cancel_token *cancel, sm_error *error) {
    sm_count_upload(exchange, (ptrdiff_t)size);
    return sm_cancel_check(cancel, error);
}

static void let_go(void *exchange, size_t size) {
    sm_count_upload(exchange, -(ptrdiff_t)size);
}

sm_ingest *sm_ingest_images(sm_exchange *exchange, sm_error *error) {
    const sm_settings *settings = exchange->api->settings;
    sm_ingest *in = sm_ingest_open(settings, (sm_lender){hold, let_go, exchange}, &sm_image_items,
                                   (sm_extent){0}, settings->max_archive, exchange->cancel, error);
    if (in)
        sm_ingest_delegate(in, (sm_item_maker){sign_all, exchange});
    return in;
}
