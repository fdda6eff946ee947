#include "server/scheduler/scheduler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "server/base/log.h"
#include "server/pipeline/run.h"

/* Past either, a job is expected to take long. */
enum { LOW_PRIORITY_MIB = 256, LOW_PRIORITY_WORK = 1 << 30 };

/* Milliseconds for which the devices count as shared, after two callers' jobs have met. */
enum { SHARED_FOR = 2000 };

/* Milliseconds for which a busy device takes fewer jobs at once, after a quiet caller's has come.
 */
enum { CALM_FOR = 250 };

/* Milliseconds that a device which has failed may still keep a worker. */
enum { LAST_CHANCE = 500 };

typedef struct sm_device_queue {
    sm_device_context *context;
    sm_queue_device queued;
    uint64_t completed;
    double calm_until;
    atomic_bool failed;
} device_queue;

struct sm_scheduler {
    const sm_settings *settings;
    sm_device_contexts contexts;
    sm_thread_pool *host;
    sm_places places;
    atomic_size_t unread;

    pthread_mutex_t lock;
    sm_queue queue;
    device_queue device_queues[SM_MAX_DEVICES];
    int turn; /* where the search for a device context starts, so that equals take turns */
    int last_account;
    double shared_until;
};

/* The usual slots keep a job ready for every thread. The calm ones leave part of the device and the
 * host idle, since a job's wait at each step grows steeply as they near saturation. */
static int slots_for(const sm_scheduler *s, const sm_device_context *context, bool calm) {
    const int threads = (int)s->settings->threads;
    return calm ? SM_MAX(context->lane_count / 2, threads) : 2 * (context->lane_count + threads);
}

sm_scheduler *sm_scheduler_open(const sm_settings *settings, sm_error *error) {
    sm_scheduler *s = calloc(1, sizeof *s);
    if (!s) {
        (void)sm_fail_memory(error);
        return NULL;
    }
    s->settings = settings;
    s->places.limit = settings->max_queue;
    pthread_mutex_init(&s->places.lock, NULL);
    pthread_mutex_init(&s->lock, NULL);
    s->host = sm_thread_pool_open("codec", (int)SM_MAX(2, settings->threads),
                                  (sm_thread_pool_hooks){0}, error);
    if (!s->host || !sm_device_contexts_open(&s->contexts, settings, error)) {
        sm_scheduler_close(s);
        return NULL;
    }
    s->queue.host.limit = settings->max_memory - s->contexts.host_memory;
    for (int i = 0; i < s->contexts.count; i++) {
        sm_device_context *context = s->contexts.contexts[i];
        s->device_queues[i] =
            (device_queue){context, .queued = {.memory.limit = context->max_memory,
                                               .slots = slots_for(s, context, false)}};
        sm_queue_add_device(&s->queue, &s->device_queues[i].queued);
    }
    return s;
}

void sm_scheduler_close(sm_scheduler *s) {
    sm_thread_pool_close(s->host);
    sm_device_contexts_close(&s->contexts);
    pthread_mutex_destroy(&s->lock);
    pthread_mutex_destroy(&s->places.lock);
    free(s);
}

sm_places *sm_scheduler_places(sm_scheduler *s) {
    return &s->places;
}

bool sm_scheduler_is_at_ease(sm_scheduler *s) {
    return s->places.taken <= s->settings->max_queue / 2 && !sm_scheduler_has_failed(s);
}

bool sm_scheduler_has_failed(sm_scheduler *s) {
    for (int i = 0; i < s->contexts.count; i++)
        if (s->device_queues[i].failed)
            return true;
    return false;
}

const sm_missing_gpus *sm_scheduler_missing(const sm_scheduler *s) {
    return &s->contexts.missing;
}

void sm_scheduler_hold(sm_scheduler *s, ptrdiff_t change) {
    s->unread += change;
}

bool sm_scheduler_has_room_for(sm_scheduler *s, size_t size, sm_error *error) {
    const size_t unread = s->unread;
    return unread == 0 || unread + size <= s->queue.host.limit ||
           sm_fail(error, SM_OUT_OF_MEMORY,
                   "too many large replies are on their way (max_memory); try again shortly");
}

void sm_scheduler_defer(sm_scheduler *s, sm_task *task) {
    sm_thread_pool_post(s->host, task);
}

/* Memory */

static sm_memory memory_on(const sm_device_context *context, const sm_job *job) {
    sm_memory memory = sm_job_memory(job, context->device.backend);
    memory.host += context->device.integrated ? memory.device : 0;
    return memory;
}

static bool check_size(const sm_scheduler *s, const device_queue *q, sm_memory memory,
                       sm_error *error) {
    const bool host = memory.host > s->queue.host.limit;
    return (!host && memory.device <= q->queued.memory.limit) ||
           sm_fail(error, SM_IMAGE_TOO_LARGE,
                   "the job needs %zu MiB and %s allows %zu; use a smaller image or task",
                   SM_CEIL_DIV(host ? memory.host : memory.device, SM_MIB),
                   host ? "max_memory" : "max_device_memory",
                   (host ? s->queue.host.limit : q->queued.memory.limit) / SM_MIB);
}

/* A device's codec takes several times the picture, which a job can do without. */
static bool fit(const sm_scheduler *s, const device_queue *q, sm_job *job, sm_memory *memory,
                sm_error *error) {
    for (sm_device_codecs codecs = SM_ALL_CODECS; codecs <= SM_NO_CODECS; codecs++) {
        job->device_codecs = codecs;
        if (check_size(s, q, *memory = memory_on(q->context, job), error))
            return true;
    }
    return false;
}

/* Only a run shows how long a result is, which may be longer than was planned. */
static void reserve_for_reply(sm_queue_entry *entry) {
    sm_scheduler *s = entry->scheduler;
    const sm_memory memory = {memory_on(entry->device_queue->context, entry->job).host, 0};
    if (memory.host <= entry->reservation.memory.host ||
        !check_size(s, entry->device_queue, memory, &entry->job->error))
        return;
    pthread_mutex_lock(&s->lock);
    if (!sm_queue_grow(&s->queue, &entry->reservation, memory.host, s->unread))
        sm_error_set(&entry->job->error, SM_OUT_OF_MEMORY,
                     "there is no room for so long a reply now (max_memory); try again shortly");
    pthread_mutex_unlock(&s->lock);
}

/* The stages */

static void move_on(sm_queue_entry *entry);

/* Fails a job that should not go on. */
static bool may_go_on(sm_queue_entry *entry) {
    return sm_cancel_check(entry->cancel, &entry->job->error) &&
           (!entry->device_queue->failed ||
            sm_fail(&entry->job->error, SM_NOT_READY,
                    "%s has failed, and the daemon is restarting; try again shortly",
                    entry->device));
}

/* Takes a job's device out of service, for the reason in the job's error. */
static void fail_device(sm_queue_entry *entry) {
    if (!atomic_exchange(&entry->device_queue->failed, true))
        sm_log("%s is out of service: %s", entry->device, entry->job->error.detail);
    sm_error_append(&entry->job->error, "; the daemon is restarting, so try again shortly");
}

static void run_on_lane(sm_queue_entry *entry, sm_worker *worker) {
    worker->job = entry;
    worker->low_priority = entry->yields;
    sm_lane_set_low_priority(&worker->lane, entry->yields);
    sm_job_run(entry->job, &worker->lane, entry->cancel);
    if (entry->job->error.code == SM_DEVICE_FAULT)
        fail_device(entry);
    else if (entry->job->error.code == SM_OK)
        reserve_for_reply(entry);
}

static void run_stage(void *context, int worker) {
    sm_queue_entry *entry = context;
    entry->job->milliseconds[SM_QUEUE] += sm_now() - entry->posted;
    const sm_stage stage = may_go_on(entry) ? sm_job_next(entry->job) : SM_STAGE_COUNT;
    if (stage == SM_DECODE)
        sm_job_decode(entry->job, entry->cancel);
    else if (stage == SM_RUN)
        run_on_lane(entry, &entry->device_queue->context->workers[worker]);
    else if (stage == SM_ENCODE)
        sm_job_encode(entry->job, entry->cancel);
    entry->posted = sm_now();
    move_on(entry);
}

static void move_on(sm_queue_entry *entry) {
    const sm_stage stage = sm_job_next(entry->job);
    if (stage == SM_STAGE_COUNT)
        entry->done(entry->context);
    else
        sm_thread_pool_post(stage == SM_RUN ? entry->device_queue->context->threads
                                            : entry->scheduler->host,
                            &entry->task);
}

static void move_all_on(sm_turn *list) {
    for (sm_turn *next; list; list = next) {
        next = list->next;
        move_on((sm_queue_entry *)list);
    }
}

/* The queue */

/* Called with the lock held. */
static bool choose_context(sm_scheduler *s, sm_queue_entry *entry) {
    sm_error why = {SM_NOT_READY,
                    "every device has failed, and the daemon is restarting; try again shortly"};
    sm_device_codecs codecs = SM_ALL_CODECS;
    for (int i = 0; i < s->contexts.count; i++) {
        device_queue *q = &s->device_queues[(s->turn + i) % s->contexts.count];
        if (q->failed ||
            (entry->device_queue && q->queued.load >= entry->device_queue->queued.load))
            continue;
        sm_memory memory;
        if (fit(s, q, entry->job, &memory, &why)) {
            codecs = entry->job->device_codecs;
            entry->device_queue = q;
            entry->reservation = (sm_reservation){.device = &q->queued, .memory = memory};
        }
    }
    entry->job->device_codecs = codecs;
    if (!entry->device_queue)
        entry->job->error = why;
    return entry->device_queue != NULL;
}

/* A job's `work` leaves out what a device's own codecs do, and its memory there stands for that. */
static sm_turn turn_for(const sm_queue_entry *entry) {
    const sm_job *job = entry->job;
    const sm_memory memory = entry->reservation.memory;
    return (sm_turn){entry->caller, job->work + (double)memory.device,
                     .low_priority =
                         SM_MAX(memory.host, memory.device) > LOW_PRIORITY_MIB * SM_MIB ||
                         job->work > LOW_PRIORITY_WORK || job->has_slow_codec};
}

/* Whether a job's caller could fill half of its device's lanes, while others are about. Called with
 * the lock held. */
static bool is_crowding(sm_scheduler *s, const sm_queue_entry *entry) {
    const int account = sm_account_of(&entry->reservation.turn);
    if (s->last_account != account && s->last_account != 0)
        s->shared_until = entry->posted + SHARED_FOR;
    s->last_account = account;
    return entry->posted < s->shared_until &&
           s->queue.jobs[account] >= entry->device_queue->context->lane_count / 2;
}

/* Called with the lock held. */
static void set_calm(const sm_scheduler *s, device_queue *q, bool calm) {
    q->queued.calm = calm;
    q->queued.slots = slots_for(s, q->context, calm);
}

/* A caller is quiet if it has no other job, and has had no more than its share. Called with the
 * lock held. */
static void calm_down_for(sm_scheduler *s, const sm_queue_entry *entry) {
    device_queue *q = entry->device_queue;
    const sm_turn *turn = &entry->reservation.turn;
    if (s->queue.jobs[sm_account_of(turn)] > 1 || sm_is_in_debt(&s->queue.waiting, turn) ||
        q->queued.load <= slots_for(s, q->context, true))
        return;
    set_calm(s, q, true);
    q->calm_until = entry->posted + CALM_FOR;
}

/* Called with the lock held. */
static bool enqueue(sm_scheduler *s, sm_queue_entry *entry) {
    sm_reservation *r = &entry->reservation;
    if (!choose_context(s, entry) ||
        (!entry->waits && !sm_scheduler_has_room_for(s, r->memory.host, &entry->job->error)))
        return false;
    s->turn = (int)(entry->device_queue - s->device_queues + 1) % s->contexts.count;
    entry->device = entry->device_queue->context->id;
    sm_job_route(entry->job, entry->device_queue->context->device.backend);
    entry->task.turn = r->turn = turn_for(entry);
    entry->yields = is_crowding(s, entry) || r->turn.low_priority;
    sm_queue_add(&s->queue, r);
    calm_down_for(s, entry);
    return true;
}

/* Starts what can start, and releases the lock. */
static void advance(sm_scheduler *s) {
    sm_turn *started = sm_queue_start(&s->queue, s->unread);
    pthread_mutex_unlock(&s->lock);
    move_all_on(started);
}

void sm_scheduler_submit(sm_scheduler *s, sm_queue_entry *entry) {
    entry->scheduler = s;
    entry->task = (sm_task){.run = run_stage, .context = entry, .cancel = entry->cancel};
    entry->posted = sm_now();
    pthread_mutex_lock(&s->lock);
    const bool queued = enqueue(s, entry);
    advance(s);
    if (!queued)
        entry->done(entry->context);
}

void sm_scheduler_retire(sm_queue_entry *entry) {
    if (!entry->reservation.active)
        return;
    sm_scheduler *s = entry->scheduler;
    pthread_mutex_lock(&s->lock);
    entry->device_queue->completed++;
    sm_queue_release(&s->queue, &entry->reservation);
    advance(s);
}

static bool borrow(void *scheduler, size_t size, const sm_cancel_token *cancel, sm_error *error) {
    sm_scheduler *s = scheduler;
    pthread_mutex_lock(&s->lock);
    s->queue.host.reserved[1] += size;
    pthread_mutex_unlock(&s->lock);
    while (sm_cancel_check(cancel, error) && sm_scheduler_usage(s).reserved > s->queue.host.limit)
        usleep(5000);
    return sm_cancel_check(cancel, error);
}

static void repay(void *scheduler, size_t size) {
    sm_scheduler *s = scheduler;
    pthread_mutex_lock(&s->lock);
    s->queue.host.reserved[1] -= size;
    advance(s);
}

sm_lender sm_scheduler_lender(sm_scheduler *s) {
    return (sm_lender){borrow, repay, s};
}

/* The watchdog */

/* Answers a job in place of its worker, which has been abandoned. */
static void give_up(sm_queue_entry *entry) {
    sm_host_stop_reuse(); /* the device may yet wake up, and write to the job's buffers */
    sm_error_set(&entry->job->error, SM_DEVICE_FAULT,
                 "the GPU has finished nothing for %g s (device_timeout)",
                 (double)entry->scheduler->settings->device_timeout / 1e3);
    if (sm_now() > entry->cancel->deadline)
        entry->job->error.code = SM_DEADLINE;
    fail_device(entry);
    move_on(entry);
}

/* Returns whether a low-priority job has been kept waiting for half of `device_timeout`. Its stream
 * has the lower priority, so it may be starved and not hung, and is to get the device to itself. */
static bool watch_workers(const sm_scheduler *s, device_queue *q) {
    const double timeout = (double)s->settings->device_timeout;
    bool starved = false;
    for (sm_worker *w = q->context->workers; w < q->context->workers + q->context->lane_count;
         w++) {
        const double blocked = sm_lane_time_blocked(&w->lane);
        if (blocked > (q->failed ? SM_MIN(timeout, LAST_CHANCE) : timeout) &&
            sm_lane_abandon(&w->lane))
            give_up(w->job);
        starved |= blocked > timeout / 2 && w->low_priority;
    }
    return starved;
}

static bool is_over(sm_reservation *reservation) {
    return !may_go_on((sm_queue_entry *)reservation);
}

void sm_scheduler_patrol(sm_scheduler *s) {
    bool starved[SM_MAX_DEVICES];
    const int count = s->contexts.count;
    for (int i = 0; i < count; i++)
        starved[i] = watch_workers(s, &s->device_queues[i]);
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < count; i++) {
        device_queue *q = &s->device_queues[i];
        q->queued.paused = starved[i];
        set_calm(s, q, sm_now() < q->calm_until);
    }
    sm_turn *ended = sm_queue_drop(&s->queue, is_over);
    advance(s); /* replies may have been read meanwhile */
    move_all_on(ended);
    sm_thread_pool_hurry(s->host);
    for (int i = 0; i < count; i++)
        sm_thread_pool_hurry(s->device_queues[i].context->threads);
}

/* Figures */

sm_usage sm_scheduler_usage(sm_scheduler *s) {
    pthread_mutex_lock(&s->lock);
    const sm_usage usage = {s->places.taken, sm_reserved(&s->queue.host), s->unread};
    pthread_mutex_unlock(&s->lock);
    return usage;
}

int sm_scheduler_lanes(const sm_scheduler *s) {
    int lanes = 0;
    for (int i = 0; i < s->contexts.count; i++)
        lanes += s->contexts.contexts[i]->lane_count;
    return lanes;
}

int sm_scheduler_loads(sm_scheduler *s, sm_load loads[SM_MAX_DEVICES]) {
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < s->contexts.count; i++) {
        const device_queue *q = &s->device_queues[i];
        const int load = q->queued.load;
        const int running = SM_MIN(sm_thread_pool_busy(q->context->threads), load);
        const bool on_host = q->context->device.backend->uses_host_memory;
        loads[i] = (sm_load){
            .context = q->context,
            .failed = q->failed,
            .queued = load - running,
            .running = running,
            .completed = q->completed,
            .reserved = sm_reserved(on_host ? &s->queue.host : &q->queued.memory),
        };
    }
    pthread_mutex_unlock(&s->lock);
    return s->contexts.count;
}
