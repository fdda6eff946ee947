#pragma once

#include <time.h>

/* Milliseconds since some fixed moment; they never run backwards. */
static inline double sm_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}
