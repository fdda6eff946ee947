#include "server/jobs/scheduler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "server/log.h"

/* Past either, a job is expected to take long. */
enum { LENGTHY_MIB = 256, LENGTHY_WORK = 1 << 30 };

enum { SPARE_PLACES = 64 };

typedef struct sm_line_of_jobs {
    sm_station *station;
    sm_ticket *first, **last;
    int waiting;
    int active[2];      /* out of the line and not yet done: brief jobs, lengthy jobs */
    size_t reserved[2]; /* by those */
    uint64_t completed;
    atomic_bool failed;
} line;

struct sm_scheduler {
    const sm_settings *settings;
    sm_stations stations;
    sm_pool *host;
    atomic_size_t places, unread;

    pthread_mutex_t lock;
    line lines[SM_MAX_STATIONS];
    size_t reserved[2]; /* on the host: for brief jobs, and for everything else */
    int turn;           /* where the search for a station starts, so that equals take turns */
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

static bool check_places(const sm_scheduler *s, size_t taken, bool urgent, sm_error *error) {
    return taken < s->settings->max_queue + (urgent ? SPARE_PLACES : 0) ||
           sm_fail(error, SM_QUEUE_FULL,
                   "%zu jobs are waiting or running (max_queue); try again shortly", taken);
}

bool sm_scheduler_enter(sm_scheduler *s, bool urgent, sm_error *error) {
    for (size_t taken = s->places; check_places(s, taken, urgent, error);)
        if (atomic_compare_exchange_weak(&s->places, &taken, taken + 1))
            return true;
    return false;
}

bool sm_scheduler_has_place(sm_scheduler *s, sm_error *error) {
    return check_places(s, s->places, false, error);
}

bool sm_scheduler_is_at_ease(sm_scheduler *s) {
    return s->places <= s->settings->max_queue / 2 && !sm_scheduler_has_failed(s);
}

bool sm_scheduler_has_failed(sm_scheduler *s) {
    for (int i = 0; i < s->stations.count; i++)
        if (s->lines[i].failed)
            return true;
    return false;
}

void sm_scheduler_hold(sm_scheduler *s, ptrdiff_t change) {
    s->unread += change;
}

bool sm_scheduler_has_room_for(sm_scheduler *s, size_t size, sm_error *error) {
    const size_t unread = s->unread;
    return unread == 0 || unread + size <= s->settings->max_memory ||
           sm_fail(error, SM_OUT_OF_MEMORY,
                   "too many large replies are on their way (max_memory); try again shortly");
}

void sm_scheduler_leave(sm_scheduler *s) {
    atomic_fetch_sub(&s->places, 1);
}

void sm_scheduler_defer(sm_scheduler *s, sm_task *task) {
    sm_pool_post(s->host, task);
}

/* The stages */

static void move_on(sm_ticket *t);

/* Fails a job that should not go on. */
static bool may_go_on(sm_ticket *t) {
    return sm_watch_check(t->watch, &t->job->error) &&
           (!t->line->failed ||
            sm_fail(&t->job->error, SM_NOT_READY,
                    "%s has failed, and the daemon is restarting; try again shortly", t->device));
}

static void run_on_lane(sm_ticket *t, sm_lane *lane) {
    sm_lane_set_patient(lane, t->task.lengthy);
    sm_job_run(t->job, lane, t->watch);
    if (t->job->error.code != SM_DEVICE_FAULT)
        return;
    if (!atomic_exchange(&t->line->failed, true))
        sm_log("%s is out of service: %s", t->device, t->job->error.detail);
    sm_error_append(&t->job->error, "; the daemon is restarting, so try again shortly");
}

static void run_stage(void *context, int worker) {
    sm_ticket *t = context;
    t->job->milliseconds[SM_QUEUE] += sm_now() - t->posted;
    const sm_stage stage = may_go_on(t) ? sm_job_next(t->job) : SM_STAGE_COUNT;
    if (stage == SM_DECODE)
        sm_job_decode(t->job, t->watch);
    else if (stage == SM_RUN)
        run_on_lane(t, &t->line->station->lanes[worker]);
    else if (stage == SM_ENCODE)
        sm_job_encode(t->job, t->watch);
    t->posted = sm_now();
    move_on(t);
}

static void move_on(sm_ticket *t) {
    const sm_stage stage = sm_job_next(t->job);
    if (stage == SM_STAGE_COUNT)
        t->done(t->context);
    else
        sm_pool_post(stage == SM_RUN ? t->line->station->workers : t->scheduler->host, &t->task);
}

/* The lines. These are called with the lock held. */

/* Beside the jobs under way, or only beside the lengthy ones. */
static bool fits(const sm_scheduler *s, const line *l, sm_memory memory, bool beside_all) {
    return s->reserved[1] + beside_all * s->reserved[0] + s->unread + memory.host <=
               s->settings->max_memory &&
           l->reserved[1] + beside_all * l->reserved[0] + memory.device <= l->station->max_memory;
}

/* Takes a ticket out of its line to the end of a list, and returns the new end. */
static sm_ticket **take_out(line *l, sm_ticket **link, sm_ticket **end) {
    sm_ticket *t = *end = *link;
    *link = t->next;
    l->last = *link ? l->last : link;
    l->waiting--;
    t->next = NULL;
    return &t->next;
}

/* Enough are let out to keep every lane and codec thread busy; more would only hold memory. A job
 * may pass one that waits for a slot of the other kind. One that waits for memory would starve, so
 * it is passed only by brief jobs, and only while it is not they that it waits for. */
static sm_ticket **let_out(sm_scheduler *s, line *l, sm_ticket **end) {
    const int slots = 2 * (l->station->lane_count + (int)s->settings->threads);
    bool blocked = false;
    for (sm_ticket **link = &l->first, *t;
         (t = *link) && (l->active[0] < slots || l->active[1] < slots);) {
        const bool lengthy = t->task.lengthy,
                   due = l->active[lengthy] < slots && !(blocked && lengthy);
        if (due && fits(s, l, t->memory, true)) {
            t->active = true;
            l->active[lengthy]++;
            l->reserved[lengthy] += t->memory.device;
            s->reserved[lengthy] += t->memory.host;
            end = take_out(l, link, end);
        } else if (due && fits(s, l, t->memory, false)) {
            break;
        } else {
            blocked |= due;
            link = &t->next;
        }
    }
    return end;
}

static int load_of(const line *l) {
    return l->waiting + l->active[0] + l->active[1];
}

static bool join_line(sm_scheduler *s, sm_ticket *t) {
    sm_error *error = &t->job->error,
             why = {SM_NOT_READY,
                    "every device has failed, and the daemon is restarting; try again shortly"};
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
    if (!sm_scheduler_has_room_for(s, t->memory.host, error))
        return false;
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

void sm_scheduler_retire(sm_ticket *t) {
    if (!t->active)
        return;
    sm_scheduler *s = t->scheduler;
    line *l = t->line;
    pthread_mutex_lock(&s->lock);
    l->active[t->task.lengthy]--;
    l->completed++;
    l->reserved[t->task.lengthy] -= t->memory.device;
    s->reserved[t->task.lengthy] -= t->memory.host;
    advance(s);
}

void sm_scheduler_patrol(sm_scheduler *s) {
    sm_ticket *ended = NULL, **end = &ended;
    pthread_mutex_lock(&s->lock);
    for (line *l = s->lines; l < s->lines + s->stations.count; l++) {
        for (sm_ticket **link = &l->first; *link;) {
            if (may_go_on(*link))
                link = &(*link)->next;
            else
                end = take_out(l, link, end);
        }
    }
    advance(s); /* replies may have been read meanwhile */
    for (sm_ticket *next; ended; ended = next) {
        next = ended->next;
        ended->done(ended->context);
    }
    sm_pool_hurry(s->host);
    for (int i = 0; i < s->stations.count; i++)
        sm_pool_hurry(s->stations.stations[i].workers);
}

bool sm_scheduler_borrow(sm_scheduler *s, size_t size, const sm_watch *watch, sm_error *error) {
    pthread_mutex_lock(&s->lock);
    s->reserved[1] += size;
    pthread_mutex_unlock(&s->lock);
    while (sm_watch_check(watch, error) && sm_scheduler_usage(s).reserved > s->settings->max_memory)
        usleep(5000);
    return sm_watch_check(watch, error);
}

void sm_scheduler_repay(sm_scheduler *s, size_t size) {
    pthread_mutex_lock(&s->lock);
    s->reserved[1] -= size;
    advance(s);
}

sm_usage sm_scheduler_usage(sm_scheduler *s) {
    pthread_mutex_lock(&s->lock);
    const sm_usage usage = {s->places, s->reserved[0] + s->reserved[1], s->unread};
    pthread_mutex_unlock(&s->lock);
    return usage;
}

void sm_scheduler_submit(sm_scheduler *s, sm_ticket *t) {
    t->scheduler = s;
    t->task = (sm_task){.run = run_stage, .context = t, .watch = t->watch};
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
        const size_t *reserved =
            l->station->device.backend->uses_host_memory ? s->reserved : l->reserved;
        const int running = SM_MIN(sm_pool_busy(l->station->workers), load_of(l));
        loads[i] = (sm_load){
            .station = l->station,
            .failed = l->failed,
            .queued = load_of(l) - running,
            .running = running,
            .completed = l->completed,
            .reserved = reserved[0] + reserved[1],
        };
    }
    pthread_mutex_unlock(&s->lock);
    return s->stations.count;
}
