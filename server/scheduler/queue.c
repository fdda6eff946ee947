#include "server/scheduler/queue.h"

/* Who may still take from a budget, given the jobs further ahead that wait for it. */
enum { NO_JOB, BRIEF_JOBS, ANY_JOB };

void sm_queue_init(sm_queue *queue, size_t host_memory) {
    *queue = (sm_queue){.host.limit = host_memory, .last = &queue->first};
}

void sm_queue_add(sm_queue *queue, sm_reservation *reservation) {
    reservation->next = NULL;
    *queue->last = reservation;
    queue->last = &reservation->next;
    reservation->device->waiting++;
}

/* Moves the reservation at `link` to the end of a list, and returns the list's new end. */
static sm_reservation **take_out(sm_queue *queue, sm_reservation **link, sm_reservation **end) {
    sm_reservation *reservation = *end = *link;
    *link = reservation->next;
    queue->last = *link ? queue->last : link;
    reservation->device->waiting--;
    reservation->next = NULL;
    return &reservation->next;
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
    if (d->paused || SM_MIN(*host_passable, d->passable) < (r->low_priority ? ANY_JOB : BRIEF_JOBS))
        return false;
    const int host = passable_for(&queue->host, unread + r->memory.host);
    const int device = passable_for(&d->memory, r->memory.device);
    const bool has_slot = d->active[r->low_priority] < d->slots;
    /* While it waits for low-priority jobs anyway, holding up brief ones would gain it nothing. */
    const int least = !has_slot || host == BRIEF_JOBS || device == BRIEF_JOBS ? BRIEF_JOBS : NO_JOB;
    *host_passable = SM_MIN(*host_passable, SM_MAX(host, least));
    d->passable = SM_MIN(d->passable, SM_MAX(device, least));
    return has_slot && host == ANY_JOB && device == ANY_JOB;
}

static void reserve(sm_queue *queue, sm_reservation *r) {
    r->active = true;
    r->device->active[r->low_priority]++;
    r->device->memory.reserved[r->low_priority] += r->memory.device;
    queue->host.reserved[r->low_priority] += r->memory.host;
}

sm_reservation *sm_queue_start(sm_queue *queue, size_t unread) {
    sm_reservation *started = NULL, **end = &started;
    int passable = ANY_JOB;
    for (sm_reservation *r = queue->first; r; r = r->next)
        r->device->passable = ANY_JOB;
    for (sm_reservation **link = &queue->first; *link && passable != NO_JOB;) {
        if (take_turn(queue, *link, unread, &passable)) {
            reserve(queue, *link);
            end = take_out(queue, link, end);
        } else {
            link = &(*link)->next;
        }
    }
    return started;
}

sm_reservation *sm_queue_drop(sm_queue *queue, bool (*is_over)(sm_reservation *reservation)) {
    sm_reservation *dropped = NULL, **end = &dropped;
    for (sm_reservation **link = &queue->first; *link;) {
        if (is_over(*link))
            end = take_out(queue, link, end);
        else
            link = &(*link)->next;
    }
    return dropped;
}

bool sm_queue_grow(sm_queue *queue, sm_reservation *r, size_t size, size_t unread) {
    const size_t more = size - r->memory.host;
    if (passable_for(&queue->host, unread + more) != ANY_JOB)
        return false;
    queue->host.reserved[r->low_priority] += more;
    r->memory.host = size;
    return true;
}

void sm_queue_release(sm_queue *queue, sm_reservation *r) {
    r->active = false;
    r->device->active[r->low_priority]--;
    r->device->memory.reserved[r->low_priority] -= r->memory.device;
    queue->host.reserved[r->low_priority] -= r->memory.host;
}
