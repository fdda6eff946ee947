/* An account is a small number that stands for a key, or without keys for an address, while that
 * has requests under way. Whatever is shared out among callers keeps its books in an array by
 * account. Account 0 is for work that has no caller. Thread-safe. */
#pragma once

#include <pthread.h>

#include "server/base/caller.h"

/* All zero, apart from the lock, to begin with. */
typedef struct {
    pthread_mutex_t lock;
    uint64_t opened;
    struct {
        uint64_t name, last_opened;
        int users;
    } entries[SM_MOST_ACCOUNTS];
} sm_accounts;

/* Gives the same number for the same name until it has been closed as often as it was opened, and
 * mostly after that too. Names share a number only when many hundreds are open at once. */
int sm_account_open(sm_accounts *all, const char *name);
void sm_account_close(sm_accounts *all, int account);

/* The rule for every limit that callers share. One caller alone may reach `limit`. Beyond it lies a
 * reserve, of which each may hold only as much as stays free, so that some is always left for one
 * who holds nothing. Both amounts include what is being asked for, which is `more`. */
static inline bool sm_is_within(size_t limit, size_t reserve, size_t total, size_t own,
                                size_t more) {
    return total <= limit || (own <= limit && total - more + own <= limit + reserve);
}

/* The usual reserve. */
static inline size_t sm_reserve_for(size_t limit) {
    return limit / 4;
}
