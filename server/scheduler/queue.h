/* The queue of jobs that wait for memory, and the books of those that have it.
 *
 * Jobs start in the order of their turns (turns.h), whichever device they are for, since all of
 * them draw on the host's memory. A job may pass an earlier one only where that cannot starve it:
 *
 *   - any job may pass one that waits for a slot, or for the memory of another device;
 *   - a brief job may pass one that waits for low-priority jobs to free memory, because it will
 *     have ended by then.
 *
 * An account's first few jobs need no slot, so they never wait for another account's to end; the
 * turns for the threads keep them to their share. A calm device has too few jobs under way for
 * that, so there an account in debt needs a slot for every job.
 *
 * This is bookkeeping alone, with no thread, clock or lock of its own. */
#pragma once

#include "server/base/turns.h"
#include "server/pipeline/plan.h"

/* The host's memory, or a device's. Arrays of two are for brief jobs, and for low-priority ones. */
typedef struct {
    size_t limit, reserved[2];
} sm_budget;

/* What the queue knows of a device. */
typedef struct sm_queue_device {
    sm_budget memory;
    int slots;   /* for each kind of job; more than keep the threads busy would only hold memory */
    bool calm;   /* it has fewer slots for now */
    bool paused; /* no job starts on it for now */

    /* The rest is the queue's. */
    int load;                 /* the jobs that wait for it or are under way there */
    int wanted[2], filled[2]; /* of the slots */
    int passable;
    struct sm_queue_device *next;
} sm_queue_device;

typedef struct {
    sm_turn turn; /* first, so that either leads to the other */
    sm_queue_device *device;
    sm_memory memory;
    bool needs_slot;
    bool active; /* its memory is reserved */
} sm_reservation;

typedef struct {
    sm_budget host;
    sm_queue_device *devices;
    sm_turns waiting;
    int slotless;               /* waiting jobs that need no slot */
    int jobs[SM_MOST_ACCOUNTS]; /* waiting or active */
} sm_queue;

static inline size_t sm_reserved(const sm_budget *budget) {
    return budget->reserved[0] + budget->reserved[1];
}

/* To a queue that is all zero but for its limit, and before any job. */
void sm_queue_add_device(sm_queue *queue, sm_queue_device *device);

void sm_queue_add(sm_queue *queue, sm_reservation *reservation);

/* Reserves memory for the jobs that can start, and returns them as a list. `unread` is host memory
 * that replies hold. */
sm_turn *sm_queue_start(sm_queue *queue, size_t unread);

/* Takes out the waiting jobs that `is_over` picks, and returns them as a list. */
sm_turn *sm_queue_drop(sm_queue *queue, bool (*is_over)(sm_reservation *reservation));

/* Raises an active job's host memory to `size`, if that much is free now. */
bool sm_queue_grow(sm_queue *queue, sm_reservation *reservation, size_t size, size_t unread);

/* Frees an active job's memory and its slot. */
void sm_queue_release(sm_queue *queue, sm_reservation *reservation);
