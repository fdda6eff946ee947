/* The scheduler decides when, and on which thread, each stage of each job runs.
 *
 *     submit -> the queue -> decode -> run -> encode -> done
 *                            codec     lane   codec
 *                            threads          threads
 *
 * A request first takes one of `max_queue` places, which bounds all that follows. Its job is then
 * given to the least loaded device that is large enough, and waits in the queue until its memory is
 * reserved, on the host and on that device at once. So a job that has started never waits for
 * memory, and two jobs cannot each hold what the other needs. queue.h has the rules of passing.
 *
 * From there the job is a task that moves between thread pools: whoever ends a stage asks the job
 * for its next, and posts it to that stage's pool. The host's codecs have a pool of their own, so
 * that a slow file holds no lane. A job skips them where its device can decode or encode for
 * itself, and comes back to them if the device declines.
 *
 * Wherever jobs wait, in the queue or for a pool's thread, their callers take turns by planned cost
 * and weight (turns.h). Work without a caller counts as one more caller's.
 *
 * A job that plans much memory or work has low priority. It never gets a pool's last thread, and
 * its stream yields to the others, so quick jobs stay quick beside it. So does the stream of a
 * caller who crowds a device that others are using, and a busy device takes fewer jobs at once
 * while a quiet caller is about. Nothing is ever pre-empted: work stops by checking its cancel
 * token.
 *
 * The exception is a device that hangs, since its worker cannot check anything. The patrol sees
 * that worker stay inside one call of the driver, abandons it, and answers its job. The device is
 * then out of service, and only a new process brings it back.
 *
 * One lock guards the queue and the reservations, and no stage runs under it. Every function is
 * thread-safe. */
#pragma once

#include "server/collections/ingest.h"
#include "server/scheduler/device_context.h"
#include "server/scheduler/places.h"
#include "server/scheduler/queue.h"

typedef struct sm_scheduler sm_scheduler;

/* A job's passage through the scheduler. */
typedef struct sm_queue_entry {
    sm_reservation reservation; /* the scheduler's; first, so that either leads to the other */
    sm_job *job;
    sm_cancel_token *cancel;
    const sm_caller *caller; /* whose turn it takes; may be NULL */
    bool waits;              /* even for replies to be read, where others are refused */

    /* Called once, on any thread, when the job has succeeded or failed. sm_scheduler_retire must
     * follow. */
    void (*done)(void *context);
    void *context;

    const char *device; /* the id of the one that it went to, or NULL */

    /* The rest is the scheduler's. */
    sm_scheduler *scheduler;
    struct sm_device_queue *device_queue;
    sm_task task;
    double posted;
    bool yields; /* on the device */
} sm_queue_entry;

typedef struct {
    const sm_device_context *context;
    bool failed;
    int queued, running;
    uint64_t completed;
    size_t reserved;
} sm_load;

typedef struct {
    size_t places, reserved, unread;
} sm_usage;

/* `settings` must outlive it, and have `threads` and `max_memory` filled in. */
sm_scheduler *sm_scheduler_open(const sm_settings *settings, sm_error *error);

/* Call when no place is taken any more. */
void sm_scheduler_close(sm_scheduler *scheduler);

sm_places *sm_scheduler_places(sm_scheduler *scheduler);

/* Whether work that could wait should start. */
bool sm_scheduler_is_at_ease(sm_scheduler *scheduler);

/* Replies count against `max_memory` until they have been read. Nothing waits for them: what
 * doesn't fit beside them is refused. */
void sm_scheduler_hold(sm_scheduler *scheduler, ptrdiff_t change);
bool sm_scheduler_has_room_for(sm_scheduler *scheduler, size_t size, sm_error *error);

/* Lends host memory to work that is no job. That goes ahead of the queue, and sleeps until the jobs
 * under way have left room. */
sm_lender sm_scheduler_lender(sm_scheduler *scheduler);

/* Runs a task on the codec threads, for work around a job that would hold up its caller. */
void sm_scheduler_defer(sm_scheduler *scheduler, sm_task *task);

/* Takes a planned job. `done` may be called before this returns. */
void sm_scheduler_submit(sm_scheduler *scheduler, sm_queue_entry *entry);

/* Frees a job's reservations, once its reply is made. It ignores an entry that was never submitted.
 */
void sm_scheduler_retire(sm_queue_entry *entry);

/* Ends the waiting jobs whose cancel token has fired, and those whose device hangs. For one thread
 * to call, several times a second. */
void sm_scheduler_patrol(sm_scheduler *scheduler);

/* Whether a device has had a fault, from which only a new process recovers. */
bool sm_scheduler_has_failed(sm_scheduler *scheduler);

/* The GPUs that `devices=auto` is doing without. */
const sm_missing_gpus *sm_scheduler_missing(const sm_scheduler *scheduler);

sm_usage sm_scheduler_usage(sm_scheduler *scheduler);

/* Of all devices together. */
int sm_scheduler_lanes(const sm_scheduler *scheduler);

/* Fills in a load for each device context and returns their number. */
int sm_scheduler_loads(sm_scheduler *scheduler, sm_load loads[SM_MAX_DEVICES]);
