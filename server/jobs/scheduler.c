#include "server/jobs/scheduler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "kernels/base/clock.h"
#include "server/log.h"

enum {
    LENGTHY_MIB = 256,
    LENGTHY_WORK = 1 << 30
}; /* past either, a job is expected to take long */

typedef struct sm_line_of_jobs {
    sm_station *station;
    sm_ticket *first, **last;
    int waiting;
    int active[2]; /* out of the line and not yet done: brief jobs, lengthy jobs */
    size_t reserved;
    uint64_t completed;
    bool failed;
} line;

struct sm_scheduler {
    const sm_settings *settings;
    sm_stations stations;
    sm_pool *host;
    atomic_size_t places;

    pthread_mutex_t lock;
    line lines[SM_MAX_STATIONS];
    size_t reserved; /* on the host */
    int turn;        /* where the search for a station starts, so that equals take turns */
};

sm_scheduler *sm_scheduler_open(const sm_settings *settings, sm_error *error) {
    sm_scheduler *s = calloc(1, sizeof *s);
    if (!s) {
        (void)sm_fail_memory(error);
        return NULL;
    }
    s->settings = settings;
    pthread_mutex_init(&s->lock, NULL);
    s->host = sm_pool_open("codec", (int)SM_MAX(2, settings->threads), (sm_pool_hooks){0}, error);
    if (!s->host || !sm_stations_open(&s->stations, settings, error)) {
        sm_scheduler_close(s);
        return NULL;
    }
    for (int i = 0; i < s->stations.count; i++)
        s->lines[i] = (line){.station = &s->stations.stations[i], .last = &s->lines[i].first};
    return s;
}

void sm_scheduler_close(sm_scheduler *s) {
    sm_pool_close(s->host);
    sm_stations_close(&s->stations);
    pthread_mutex_destroy(&s->lock);
    free(s);
}

bool sm_scheduler_enter(sm_scheduler *s, sm_error *error) {
    size_t taken = atomic_load(&s->places);
    while (taken < s->settings->max_queue)
        if (atomic_compare_exchange_weak(&s->places, &taken, taken + 1))
            return true;
    return sm_fail(error, SM_QUEUE_FULL,
                   "%zu jobs are waiting or running (max_queue); try again shortly", taken);
}

void sm_scheduler_leave(sm_scheduler *s) {
    atomic_fetch_sub(&s->places, 1);
}

void sm_scheduler_defer(sm_scheduler *s, sm_task *task) {
    sm_pool_post(s->host, task);
}

/* The stages */

static void finish(sm_ticket *t);
static void move_on(sm_ticket *t);

static void run_stage(void *context, int worker) {
    sm_ticket *t = context;
    const sm_stage stage = sm_job_next(t->job);
    const double now = sm_now(), timeout = (double)t->scheduler->settings->timeout;
    t->job->milliseconds[SM_QUEUE] += now - t->posted;
    if (now - t->arrived > timeout)
        t->job->error.code = SM_DEADLINE;
    else if (stage == SM_DECODE)
        sm_job_decode(t->job);
    else if (stage == SM_RUN)
        sm_job_run(t->job, &t->line->station->lanes[worker], t->arrived + timeout);
    else
        sm_job_encode(t->job);
    if (t->job->error.code == SM_DEADLINE)
        sm_error_set(&t->job->error, SM_DEADLINE,
                     "the job did not finish within %g s (timeout); try again later, or with a "
                     "smaller image or task",
                     timeout / 1e3);
    t->posted = sm_now();
    move_on(t);
}

static void move_on(sm_ticket *t) {
    const sm_stage stage = sm_job_next(t->job);
    if (stage == SM_STAGE_COUNT)
        finish(t);
    else
        sm_pool_post(stage == SM_RUN ? t->line->station->workers : t->scheduler->host, &t->task);
}

/* The lines. These are called with the lock held. */

static bool has_memory(const sm_scheduler *s, const line *l, sm_memory memory) {
    return s->reserved + memory.host <= s->settings->max_memory &&
           l->reserved + memory.device <= l->station->max_memory;
}

/* Moves the jobs that can start to the end of a list, and returns its new end. Enough are let out
 * to keep every lane and codec thread busy; more would only hold memory. A job may pass one that
 * waits for a slot of the other kind, but not one that waits for memory, which would starve. */
static sm_ticket **let_out(sm_scheduler *s, line *l, sm_ticket **end) {
    const int slots = 2 * (l->station->lane_count + (int)s->settings->threads);
    for (sm_ticket **link = &l->first, *t; (t = *link);) {
        if (l->active[t->task.lengthy] == slots) {
            link = &t->next;
            continue;
        }
        if (!has_memory(s, l, t->memory))
            break;
        *link = t->next;
        l->last = *link ? l->last : link;
        l->waiting--;
        l->active[t->task.lengthy]++;
        l->reserved += t->memory.device;
        s->reserved += t->memory.host;
        t->next = NULL;
        *end = t;
        end = &t->next;
    }
    return end;
}

static int load_of(const line *l) {
    return l->waiting + l->active[0] + l->active[1];
}

static bool join_line(sm_scheduler *s, sm_ticket *t) {
    sm_error *error = &t->job->error, why = {SM_NOT_READY, "every device has failed"};
    for (int i = 0; i < s->stations.count; i++) {
        line *l = &s->lines[(s->turn + i) % s->stations.count];
        if (l->failed || (t->line && load_of(l) >= load_of(t->line)))
            continue;
        const sm_memory memory = sm_job_memory(t->job, l->station->device.backend);
        const bool host = memory.host > s->settings->max_memory;
        if (host || memory.device > l->station->max_memory) {
            sm_error_set(&why, SM_IMAGE_TOO_LARGE,
                         "the job needs %zu MiB and %s allows %zu; use a smaller image or task",
                         SM_CEIL_DIV(host ? memory.host : memory.device, SM_MIB),
                         host ? "max_memory" : "max_device_memory",
                         (host ? s->settings->max_memory : l->station->max_memory) / SM_MIB);
            continue;
        }
        t->line = l;
        t->memory = memory;
    }
    if (!t->line) {
        *error = why;
        return false;
    }
    s->turn = (int)(t->line - s->lines + 1) % s->stations.count;
    t->device = t->line->station->id;
    sm_job_route(t->job, t->line->station->device.backend);
    t->task.lengthy = SM_MAX(t->memory.host, t->memory.device) > LENGTHY_MIB * SM_MIB ||
                      t->job->work > LENGTHY_WORK;
    *t->line->last = t;
    t->line->last = &t->next;
    t->line->waiting++;
    return true;
}

/* Starts what can start, and releases the lock. */
static void advance(sm_scheduler *s) {
    sm_ticket *started = NULL, **end = &started;
    for (int i = 0; i < s->stations.count; i++)
        end = let_out(s, &s->lines[(s->turn + i) % s->stations.count], end);
    pthread_mutex_unlock(&s->lock);
    for (sm_ticket *t = started, *next; t; t = next) {
        next = t->next;
        move_on(t);
    }
}

static void finish(sm_ticket *t) {
    sm_scheduler *s = t->scheduler;
    line *l = t->line;
    pthread_mutex_lock(&s->lock);
    if (t->job->error.code == SM_DEVICE_FAULT && !l->failed) {
        sm_log("%s is out of service: %s", l->station->id, t->job->error.detail);
        l->failed = true;
    }
    l->active[t->task.lengthy]--;
    l->completed++;
    l->reserved -= t->memory.device;
    s->reserved -= t->memory.host;
    advance(s);
    t->done(t->context);
}

void sm_scheduler_submit(sm_scheduler *s, sm_ticket *t) {
    t->scheduler = s;
    t->task = (sm_task){.run = run_stage, .context = t};
    t->posted = sm_now();
    pthread_mutex_lock(&s->lock);
    const bool joined = join_line(s, t);
    advance(s);
    if (!joined)
        t->done(t->context);
}

int sm_scheduler_loads(sm_scheduler *s, sm_load loads[SM_MAX_STATIONS]) {
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < s->stations.count; i++) {
        const line *l = &s->lines[i];
        const int running = SM_MIN(sm_pool_busy(l->station->workers), load_of(l));
        loads[i] = (sm_load){
            .station = l->station,
            .failed = l->failed,
            .queued = load_of(l) - running,
            .running = running,
            .completed = l->completed,
            .reserved = l->station->device.backend->uses_host_memory ? s->reserved : l->reserved,
        };
    }
    pthread_mutex_unlock(&s->lock);
    return s->stations.count;
}
