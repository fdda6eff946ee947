#include "server/scheduler/places.h"

#include "kernels/base/text.h"

enum { SPARE_PLACES = 64 };

/* What an account holds beyond the limit counts against itself alone. */
static bool check(const sm_places *p, const sm_caller *caller, sm_place place, sm_error *error) {
    const size_t own = p->own[caller->account], others = p->counted - SM_MIN(own, p->limit);
    const size_t spare = place == SM_SPARE_PLACE ? SPARE_PLACES : 0;
    const size_t requests = own - p->stored[caller->account];
    if (caller->max_queued && requests >= caller->max_queued + spare)
        return sm_fail(error, SM_TOO_MANY_QUEUED,
                       "this key has %zu job%s waiting or running (max_queued); try again shortly",
                       requests, sm_plural((int64_t)requests));
    return place == SM_ANY_PLACE ||
           sm_is_within(p->limit + spare, p->limit, others + own + 1, own + 1, 1) ||
           sm_fail(error, SM_QUEUE_FULL,
                   "the daemon has %zu job%s waiting or running (max_queue); try again shortly",
                   others + own, sm_plural((int64_t)(others + own)));
}

bool sm_places_check(sm_places *p, const sm_caller *caller, sm_error *error) {
    pthread_mutex_lock(&p->lock);
    const bool ok = check(p, caller, SM_USUAL_PLACE, error);
    pthread_mutex_unlock(&p->lock);
    return ok;
}

bool sm_places_take(sm_places *p, const sm_caller *caller, sm_place place, sm_error *error) {
    pthread_mutex_lock(&p->lock);
    const bool ok = check(p, caller, place, error);
    if (ok) {
        p->taken++;
        p->stored[caller->account] += caller->is_stored_job;
        p->counted += p->own[caller->account]++ < p->limit;
    }
    pthread_mutex_unlock(&p->lock);
    return ok;
}

void sm_places_free(sm_places *p, const sm_caller *caller) {
    pthread_mutex_lock(&p->lock);
    p->taken--;
    p->stored[caller->account] -= caller->is_stored_job;
    p->counted -= --p->own[caller->account] < p->limit;
    pthread_mutex_unlock(&p->lock);
}
