/* Decides when and where each stage of each job runs.
 *
 *     submit -> a station's line -> decode -> run -> encode -> done
 *                                   host      lane   host
 *
 * A job skips a stage on the host when its device can decode or encode for itself.
 *
 * A job joins the line of the least loaded station that is large enough for it. It leaves the line
 * once its memory, on the host and on the device, is reserved. Stages on the host run on a pool of
 * their own and hold no lane. One lock guards the lines and the reservations; no stage runs under
 * it. Every function is thread-safe. */
#pragma once

#include "server/jobs/plan.h"
#include "server/jobs/station.h"

typedef struct sm_scheduler sm_scheduler;

/* A job's passage through the scheduler. */
typedef struct sm_ticket {
    sm_job *job;
    double arrived; /* by sm_now; the deadline counts from here */

    /* Called once, on any thread, when the job has succeeded or failed. */
    void (*done)(void *context);
    void *context;

    const char *device; /* the id of the one that it went to, or NULL */

    /* The rest is the scheduler's. */
    sm_scheduler *scheduler;
    struct sm_line_of_jobs *line;
    sm_memory memory;
    sm_task task;
    double posted;
    struct sm_ticket *next;
} sm_ticket;

typedef struct {
    const sm_station *station;
    bool failed;
    int queued, running;
    uint64_t completed;
    size_t reserved;
} sm_load;

/* `settings` must outlive it, and have `threads` and `max_memory` filled in. */
sm_scheduler *sm_scheduler_open(const sm_settings *settings, sm_error *error);

/* Call when no place is taken any more. */
void sm_scheduler_close(sm_scheduler *scheduler);

/* Takes one of the `max_queue` places. Hold one from before any work until after the last. */
bool sm_scheduler_enter(sm_scheduler *scheduler, sm_error *error);
void sm_scheduler_leave(sm_scheduler *scheduler);

/* Runs a task on the host pool, for work around a job that would hold up its caller. */
void sm_scheduler_defer(sm_scheduler *scheduler, sm_task *task);

/* Takes a planned job. `done` may be called before this returns. */
void sm_scheduler_submit(sm_scheduler *scheduler, sm_ticket *ticket);

/* Fills in one for each station and returns their number. */
int sm_scheduler_loads(sm_scheduler *scheduler, sm_load loads[SM_MAX_STATIONS]);
