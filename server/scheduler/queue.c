#include "server/scheduler/queue.h"

/* Who may still take from a budget, given the jobs further ahead that wait for it. */
enum { NO_JOB, BRIEF_JOBS, ANY_JOB };

enum { WITHOUT_SLOTS = 4 }; /* jobs of each account */

void sm_queue_add_device(sm_queue *queue, sm_queue_device *device) {
    device->next = queue->devices;
    queue->devices = device;
}

static void count_waiting(sm_queue *queue, const sm_reservation *r, int change) {
    *(r->needs_slot ? &r->device->wanted[r->turn.low_priority] : &queue->slotless) += change;
}

static void count_job(sm_queue *queue, const sm_reservation *r, int change) {
    queue->jobs[sm_account_of(&r->turn)] += change;
    r->device->load += change;
}

void sm_queue_add(sm_queue *queue, sm_reservation *r) {
    sm_turns_add(&queue->waiting, &r->turn);
    r->needs_slot = queue->jobs[sm_account_of(&r->turn)] >= WITHOUT_SLOTS ||
                    (r->device->calm && sm_is_in_debt(&queue->waiting, &r->turn));
    count_job(queue, r, 1);
    count_waiting(queue, r, 1);
}

/* Who may go ahead of a job that needs `size` of a budget; ANY_JOB if it has no need to wait. */
static int passable_for(const sm_budget *budget, size_t size) {
    return sm_reserved(budget) + size <= budget->limit   ? ANY_JOB
           : budget->reserved[1] + size <= budget->limit ? NO_JOB
                                                         : BRIEF_JOBS;
}

/* Whether a job can start. If it lacks memory, it narrows who may pass it. */
static bool take_turn(const sm_queue *queue, const sm_reservation *r, size_t unread,
                      int *host_passable) {
    sm_queue_device *d = r->device;
    if (d->paused ||
        SM_MIN(*host_passable, d->passable) < (r->turn.low_priority ? ANY_JOB : BRIEF_JOBS))
        return false;
    const int host = passable_for(&queue->host, unread + r->memory.host);
    const int device = passable_for(&d->memory, r->memory.device);
    const bool has_slot = !r->needs_slot || d->filled[r->turn.low_priority] < d->slots;
    /* While it waits for low-priority jobs anyway, holding up brief ones would gain it nothing. */
    const int least = !has_slot || host == BRIEF_JOBS || device == BRIEF_JOBS ? BRIEF_JOBS : NO_JOB;
    *host_passable = SM_MIN(*host_passable, SM_MAX(host, least));
    d->passable = SM_MIN(d->passable, SM_MAX(device, least));
    return has_slot && host == ANY_JOB && device == ANY_JOB;
}

static void reserve(sm_queue *queue, sm_reservation *r) {
    const bool low_priority = r->turn.low_priority;
    count_waiting(queue, r, -1);
    r->active = true;
    r->device->filled[low_priority] += r->needs_slot;
    r->device->memory.reserved[low_priority] += r->memory.device;
    queue->host.reserved[low_priority] += r->memory.host;
}

/* Under a flood the slots are mostly filled, and this spares a walk along the whole queue. */
static bool has_slot_for_any(const sm_queue *queue) {
    for (const sm_queue_device *d = queue->devices; d; d = d->next)
        for (int kind = 0; kind < 2; kind++)
            if (d->wanted[kind] > 0 && d->filled[kind] < d->slots)
                return true;
    return queue->slotless > 0;
}

sm_turn *sm_queue_start(sm_queue *queue, size_t unread) {
    sm_turn *started = NULL, **end = &started, **link = &queue->waiting.first;
    int passable = ANY_JOB;
    for (sm_queue_device *d = queue->devices; d; d = d->next)
        d->passable = ANY_JOB;
    while (*link && passable != NO_JOB && has_slot_for_any(queue)) {
        if (take_turn(queue, (sm_reservation *)*link, unread, &passable)) {
            reserve(queue, (sm_reservation *)*link);
            *end = sm_turns_take(&queue->waiting, link);
            end = &(*end)->next;
        } else {
            link = &(*link)->next;
        }
    }
    return started;
}

sm_turn *sm_queue_drop(sm_queue *queue, bool (*is_over)(sm_reservation *reservation)) {
    sm_turn *dropped = NULL, **end = &dropped;
    for (sm_turn **link = &queue->waiting.first; *link;) {
        sm_reservation *r = (sm_reservation *)*link;
        if (is_over(r)) {
            count_waiting(queue, r, -1);
            count_job(queue, r, -1);
            *end = sm_turns_drop(&queue->waiting, link);
            end = &(*end)->next;
        } else {
            link = &(*link)->next;
        }
    }
    return dropped;
}

bool sm_queue_grow(sm_queue *queue, sm_reservation *r, size_t size, size_t unread) {
    const size_t more = size - r->memory.host;
    if (passable_for(&queue->host, unread + more) != ANY_JOB)
        return false;
    queue->host.reserved[r->turn.low_priority] += more;
    r->memory.host = size;
    return true;
}

void sm_queue_release(sm_queue *queue, sm_reservation *r) {
    r->active = false;
    count_job(queue, r, -1);
    r->device->filled[r->turn.low_priority] -= r->needs_slot;
    r->device->memory.reserved[r->turn.low_priority] -= r->memory.device;
    queue->host.reserved[r->turn.low_priority] -= r->memory.host;
}
