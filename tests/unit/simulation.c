/* Stands in for the clock, and for station.c, pool.c, job.c and plan.c, which test_scheduler is
 * linked without. A run is two halves: the simulation holds the lane inside the driver for the
 * job's time, and then calls the scheduler's task, whose sm_job_run has nothing left to do. */
#include "tests/unit/simulation.h"

#include <stdlib.h>
#include <time.h>

#include "tests/support/rig.h"

enum { MOST_JOBS = 1 << 13, MOST_STREAMS = 4 };

struct sm_pool {
    sm_station *station; /* NULL for the host's, which no simulated job uses */
    sm_task *waiting, *running[MOST_STREAMS];
};

sm_scheduler *sim_scheduler;
static sim_machine machine;
static sm_settings settings;
static const sm_stations *stations;
static sim_job *jobs[MOST_JOBS];
static int job_count, now;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) { // NOLINT: the linker's name
    (void)clock;
    *time = (struct timespec){now / 1000, now % 1000 * 1000000L};
    return 0;
}

/* Pools and stations */

static sim_job *job_of(const sm_task *task) {
    return (sim_job *)((sm_ticket *)task->context)->job;
}

sm_pool *sm_pool_open(const char *name, int threads, sm_pool_hooks hooks, sm_error *error) {
    (void)name, (void)threads, (void)hooks, (void)error;
    return calloc(1, sizeof(sm_pool));
}

void sm_pool_close(sm_pool *pool) {
    free(pool);
}

void sm_pool_post(sm_pool *pool, sm_task *task) {
    sm_task **link = &pool->waiting;
    while (*link)
        link = &(*link)->next;
    *link = task;
    task->next = NULL;
}

void sm_pool_hurry(sm_pool *pool) {
    (void)pool;
}

int sm_pool_busy(sm_pool *pool) {
    int busy = 0;
    for (int i = 0; i < MOST_STREAMS; i++)
        busy += pool->running[i] != NULL;
    return busy;
}

bool sm_stations_open(sm_stations *all, const sm_settings *unused, sm_error *error) {
    static const sm_backend backend = {.id = SM_CUDA};
    (void)unused, (void)error;
    for (stations = all; all->count < machine.devices; all->count++) {
        sm_station *s = all->stations[all->count] = malloc(sizeof *s);
        *s = (sm_station){.id = {(char)('0' + all->count)},
                          .device = {&backend, .integrated = machine.integrated},
                          .max_memory = machine.device * SM_MIB,
                          .lane_count = machine.streams,
                          .workers = calloc(machine.streams, sizeof(sm_worker)),
                          .threads = calloc(1, sizeof(sm_pool))};
        s->threads->station = s;
        for (int i = 0; i < machine.streams; i++)
            s->workers[i].lane.backend = &backend;
    }
    return true;
}

void sm_stations_close(sm_stations *all) {
    for (int i = 0; i < all->count; i++) {
        free(all->stations[i]->threads);
        free(all->stations[i]->workers);
        free(all->stations[i]);
    }
}

/* Jobs */

sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend) {
    (void)backend;
    const sim_job *j = (const sim_job *)job;
    return (sm_memory){SM_MAX(j->host, j->finished ? j->host_after : 0) * SM_MIB,
                       j->device * SM_MIB};
}

void sm_job_route(sm_job *job, const sm_backend *backend) {
    (void)backend;
    job->work = ((sim_job *)job)->work;
}

sm_stage sm_job_next(const sm_job *job) {
    return job->error.code != SM_OK || ((const sim_job *)job)->finished ? SM_STAGE_COUNT : SM_RUN;
}

void sm_job_run(sm_job *job, sm_lane *lane, sm_watch *watch) {
    (void)lane, (void)watch;
    ((sim_job *)job)->finished = true;
}

void sm_job_decode(sm_job *job, const sm_watch *watch) {
    (void)job, (void)watch;
}

void sm_job_encode(sm_job *job, const sm_watch *watch) {
    (void)job, (void)watch;
}

static void on_done(void *context) {
    sim_job *j = context;
    j->ended = now;
    sm_scheduler_retire(&j->ticket);
}

sim_job *sim_submit(sim_job job) {
    sim_job *j = job_count < MOST_JOBS ? malloc(sizeof *j) : NULL;
    if (!j)
        rig_die("too many jobs");
    *(jobs[job_count++] = j) = job;
    sm_watch_start(&j->watch, job.timeout ? job.timeout : 1e9, "timeout");
    j->ticket = (sm_ticket){.job = &j->job, .watch = &j->watch, .done = on_done, .context = j};
    sm_scheduler_submit(sim_scheduler, &j->ticket);
    return j;
}

/* Time */

/* As a real pool does, it keeps its last thread from lengthy tasks. */
static void begin(sm_pool *pool, int stream) {
    int lengthy = 0;
    for (int i = 0; i < machine.streams; i++)
        lengthy += pool->running[i] && pool->running[i]->lengthy;
    sm_task **link = &pool->waiting;
    while (*link && (*link)->lengthy && lengthy >= SM_MAX(1, machine.streams - 1))
        link = &(*link)->next;
    sm_task *task = pool->running[stream] = *link;
    if (!task)
        return;
    sm_worker *worker = &pool->station->workers[stream];
    *link = task->next;
    job_of(task)->began = now;
    worker->job = task->context;
    worker->lengthy = task->lengthy;
    sm_lane_enter_driver(&worker->lane);
}

static void work(sm_pool *pool, int stream) {
    sm_task *task = pool->running[stream];
    sm_lane *lane = &pool->station->workers[stream].lane;
    sim_job *j = job_of(task);
    if (j->ended || (j->yields && (sm_pool_busy(pool) > 1 || pool->waiting)))
        return;
    const bool last = ++j->ran >= j->milliseconds;
    if (!last && !(j->launch && j->ran % j->launch == 0))
        return;
    sm_lane_leave_driver(lane);
    if (!last) {
        sm_lane_enter_driver(lane);
        return;
    }
    pool->running[stream] = NULL;
    task->run(task->context, stream);
}

static void check_memory(void) {
    size_t host = 0;
    for (int d = 0; d < stations->count; d++) {
        size_t device = 0;
        for (int i = 0; i < machine.streams; i++) {
            const sm_task *task = stations->stations[d]->threads->running[i];
            host += task ? job_of(task)->host : 0;
            device += task ? job_of(task)->device : 0;
        }
        if (device > machine.device || host > machine.host)
            rig_die("at %d ms the running jobs take more memory than there is", now);
    }
}

void sim_pass(int milliseconds) {
    for (; milliseconds > 0; milliseconds--) {
        for (int i = 0; i < stations->count * machine.streams; i++) {
            sm_pool *pool = stations->stations[i / machine.streams]->threads;
            if (pool->running[i % machine.streams])
                work(pool, i % machine.streams);
            if (!pool->running[i % machine.streams])
                begin(pool, i % machine.streams);
        }
        check_memory();
        if (++now % SIM_PATROL == 0)
            sm_scheduler_patrol(sim_scheduler);
    }
}

void sim_freeze(int milliseconds) {
    now += milliseconds;
}

void sim_open(sim_machine which) {
    sm_error error;
    machine = which;
    now = 1;
    settings = (sm_settings){.threads = 1,
                             .max_queue = MOST_JOBS,
                             .max_memory = machine.host * SM_MIB,
                             .device_timeout = SIM_DEVICE_TIMEOUT};
    sim_scheduler = sm_scheduler_open(&settings, &error);
}

void sim_close(void) {
    if (sim_scheduler)
        sm_scheduler_close(sim_scheduler);
    sim_scheduler = NULL;
    while (job_count > 0)
        free(jobs[--job_count]);
}
