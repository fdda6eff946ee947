/* Nothing signals a cancel token's firing, so a thread that sleeps has to wake and look at it. */
#pragma once

#include <pthread.h>
#include <time.h>

/* As pthread_cond_wait, but for at most 20 ms. */
static inline void sm_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *lock) {
    enum { NANOSECONDS = 20000000, SECOND = 1000000000 };
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + NANOSECONDS) / SECOND;
    until.tv_nsec = (until.tv_nsec + NANOSECONDS) % SECOND;
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}
