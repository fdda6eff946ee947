/* Who has made a request, and what the file of keys allows them. */
#pragma once

#include "kernels/base/common.h"

enum { SM_LONGEST_NAMESPACE = 63, SM_MOST_ACCOUNTS = 1024 };

/* All zero is a caller without a key. A limit of 0 is none. */
typedef struct {
    char owner[65];                       /* the key's SHA-256 in hexadecimal */
    char space[SM_LONGEST_NAMESPACE + 1]; /* its namespace; empty for none */
    bool read_only;
    int weight; /* 0 counts as 1 */
    size_t max_queued, max_storage;

    char sender[65];    /* who takes turns: the `owner`, or without one an address */
    bool is_stored_job; /* which has passed `max_queued` already, and is counted apart */
    int account;        /* the sender's; see accounts.h */
} sm_caller;

static inline int sm_weight_of(const sm_caller *caller) {
    return SM_MAX(caller->weight, 1);
}
