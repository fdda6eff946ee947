/* The places that requests hold from before any work until after the last. There are `max_queue`,
 * and as many again in reserve for callers who hold few (accounts.h). Thread-safe. */
#pragma once

#include "kernels/base/error.h"
#include "server/base/accounts.h"

typedef enum {
    SM_USUAL_PLACE,
    SM_SPARE_PLACE, /* or one of a few more, also beyond the caller's `max_queued` */
    SM_ANY_PLACE,   /* however many others are taken */
} sm_place;

typedef struct {
    size_t limit;
    pthread_mutex_t lock;
    _Atomic size_t taken;
    size_t counted; /* of those, no more than `limit` for each account */
    size_t own[SM_MOST_ACCOUNTS], stored[SM_MOST_ACCOUNTS]; /* the second are among the first */
} sm_places;

/* Whether a usual place could be taken now. */
bool sm_places_check(sm_places *places, const sm_caller *caller, sm_error *error);

bool sm_places_take(sm_places *places, const sm_caller *caller, sm_place place, sm_error *error);
void sm_places_free(sm_places *places, const sm_caller *caller);
