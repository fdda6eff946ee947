/* Threads that take tasks in order of arrival, except that lengthy tasks never get the last one. */
#pragma once

#include "kernels/base/watch.h"

typedef struct sm_pool sm_pool;

/* Lives in whatever it works for, which must last until `run` is called. */
typedef struct sm_task {
    void (*run)(void *context, int worker);
    void *context;
    bool lengthy;
    const sm_watch *watch; /* may be NULL; if it is over, `run` must be quick and use no worker */
    struct sm_task *next;
} sm_task;

/* What each thread does first and last. Either may be NULL. `end` follows a failed `begin` too. */
typedef struct {
    bool (*begin)(void *context, int worker, sm_error *error);
    void (*end)(void *context, int worker);
    void *context;
} sm_pool_hooks;

/* Returns when every thread has begun, one after the other. NULL if any could not. */
sm_pool *sm_pool_open(const char *name, int threads, sm_pool_hooks hooks, sm_error *error);

/* Finishes the tasks first. Takes NULL. */
void sm_pool_close(sm_pool *pool);

void sm_pool_post(sm_pool *pool, sm_task *task);

/* Runs the waiting tasks whose watch is over, on this thread and as worker -1. */
void sm_pool_hurry(sm_pool *pool);

/* How many tasks are running. */
int sm_pool_busy(sm_pool *pool);
