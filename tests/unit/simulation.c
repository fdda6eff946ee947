/* Stands in for the clock, and for device_context.c, thread_pool.c, run.c and costs.c, which
 * test_scheduler is linked without. A run is two halves: the simulation holds the lane inside the
 * driver for the job's time, and then calls the scheduler's task, whose sm_job_run has nothing left
 * to do. */
#include "tests/unit/simulation.h"

#include <stdlib.h>
#include <time.h>

#include "server/pipeline/run.h"
#include "tests/support/rig.h"

enum { MOST_JOBS = 1 << 14, MOST_STREAMS = 8 };

struct sm_thread_pool {
    sm_device_context *context; /* NULL for the host's, which no simulated job uses */
    sm_turns waiting;
    sm_task *running[MOST_STREAMS];
};

sm_scheduler *sim_scheduler;
static sim_machine machine;
static sm_settings settings;
static const sm_device_contexts *contexts;
static sim_job *jobs[MOST_JOBS];
static int job_count, now;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) { // NOLINT: the linker's name
    (void)clock;
    *time = (struct timespec){now / 1000, now % 1000 * 1000000L};
    return 0;
}

/* Pools and device contexts */

static sim_job *job_of(const sm_task *task) {
    return (sim_job *)((sm_queue_entry *)task->context)->job;
}

sm_thread_pool *sm_thread_pool_open(const char *name, int threads, sm_thread_pool_hooks hooks,
                                    sm_error *error) {
    (void)name, (void)threads, (void)hooks, (void)error;
    return calloc(1, sizeof(sm_thread_pool));
}

void sm_thread_pool_close(sm_thread_pool *pool) {
    free(pool);
}

void sm_thread_pool_post(sm_thread_pool *pool, sm_task *task) {
    sm_turns_add(&pool->waiting, &task->turn);
}

void sm_thread_pool_hurry(sm_thread_pool *pool) {
    (void)pool;
}

int sm_thread_pool_busy(sm_thread_pool *pool) {
    int busy = 0;
    for (int i = 0; i < MOST_STREAMS; i++)
        busy += pool->running[i] != NULL;
    return busy;
}

bool sm_device_contexts_open(sm_device_contexts *all, const sm_settings *unused, sm_error *error) {
    static const sm_backend backend = {.id = SM_CUDA};
    (void)unused, (void)error;
    for (contexts = all; all->count < machine.devices; all->count++) {
        sm_device_context *s = all->contexts[all->count] = malloc(sizeof *s);
        *s = (sm_device_context){.id = {(char)('0' + all->count)},
                                 .device = {&backend, .integrated = machine.integrated},
                                 .max_memory = machine.device * SM_MIB,
                                 .lane_count = machine.streams,
                                 .workers = calloc(machine.streams, sizeof(sm_worker)),
                                 .threads = calloc(1, sizeof(sm_thread_pool))};
        s->threads->context = s;
        for (int i = 0; i < machine.streams; i++)
            s->workers[i].lane.backend = &backend;
    }
    return true;
}

void sm_device_contexts_close(sm_device_contexts *all) {
    for (int i = 0; i < all->count; i++) {
        free(all->contexts[i]->threads);
        free(all->contexts[i]->workers);
        free(all->contexts[i]);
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

void sm_job_run(sm_job *job, sm_lane *lane, sm_cancel_token *cancel) {
    (void)lane, (void)cancel;
    ((sim_job *)job)->finished = true;
}

void sm_job_decode(sm_job *job, const sm_cancel_token *cancel) {
    (void)job, (void)cancel;
}

void sm_job_encode(sm_job *job, const sm_cancel_token *cancel) {
    (void)job, (void)cancel;
}

static void on_done(void *context) {
    sim_job *j = context;
    j->ended = now;
    sm_scheduler_retire(&j->entry);
}

sim_job *sim_submit(sim_job job) {
    sim_job *j = job_count < MOST_JOBS ? malloc(sizeof *j) : NULL;
    if (!j)
        rig_die("too many jobs");
    *(jobs[job_count++] = j) = job;
    sm_cancel_after(&j->cancel, job.timeout ? job.timeout : 1e9, "timeout");
    j->entry = (sm_queue_entry){
        .job = &j->job, .cancel = &j->cancel, .caller = j->caller, .done = on_done, .context = j};
    sm_scheduler_submit(sim_scheduler, &j->entry);
    return j;
}

/* Time */

/* As a real pool does, it keeps its last thread from low-priority tasks. */
static void begin(sm_thread_pool *pool, int stream) {
    int low_priority = 0;
    for (int i = 0; i < machine.streams; i++)
        low_priority += pool->running[i] && pool->running[i]->turn.low_priority;
    sm_turn **link = &pool->waiting.first;
    while (*link && (*link)->low_priority && low_priority >= SM_MAX(1, machine.streams - 1))
        link = &(*link)->next;
    if (!*link)
        return;
    sm_task *task = pool->running[stream] = sm_task_of(sm_turns_take(&pool->waiting, link));
    sm_worker *worker = &pool->context->workers[stream];
    job_of(task)->began = now;
    worker->job = task->context;
    worker->low_priority = job_of(task)->entry.yields;
    sm_lane_enter_driver(&worker->lane);
}

static void work(sm_thread_pool *pool, int stream) {
    sm_task *task = pool->running[stream];
    sm_lane *lane = &pool->context->workers[stream].lane;
    sim_job *j = job_of(task);
    if (j->ended || (j->yields && (sm_thread_pool_busy(pool) > 1 || pool->waiting.first)))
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
    for (int d = 0; d < contexts->count; d++) {
        size_t device = 0;
        for (int i = 0; i < machine.streams; i++) {
            const sm_task *task = contexts->contexts[d]->threads->running[i];
            host += task ? job_of(task)->host : 0;
            device += task ? job_of(task)->device : 0;
        }
        if (device > machine.device || host > machine.host)
            rig_die("at %d ms the running jobs take more memory than there is", now);
    }
}

void sim_pass(int milliseconds) {
    for (; milliseconds > 0; milliseconds--) {
        for (int i = 0; i < contexts->count * machine.streams; i++) {
            sm_thread_pool *pool = contexts->contexts[i / machine.streams]->threads;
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
