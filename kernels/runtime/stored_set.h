/* A stored set is data that outlives a request, such as a library of tiles. An operation reads it
 * through a view, which does not change while it is open. Each kind of set has a type of its own
 * that begins with sm_stored_set, and a device caches what it derives from one by its version. */
#pragma once

#include "kernels/base/common.h"

SM_BEGIN_C

/* One thread uses a view at a time. */
typedef struct sm_stored_set sm_stored_set;
struct sm_stored_set {
    int count;            /* of its items */
    uint64_t id, version; /* the same two mean the same items, unless `id` is 0 */
    void (*close)(sm_stored_set *set);
};

/* How a request gives an operation a set of some kind. */
typedef struct {
    const char *param; /* the operation's parameter that names a stored one */
    const char *files; /* the name under which items may be sent along in its place, or NULL */
    const char *help;  /* for those files */

    /* A set of made-up items, for warming up and for tests. NULL without memory. */
    sm_stored_set *(*make_sample)(int count);
} sm_set_kind;

SM_END_C
