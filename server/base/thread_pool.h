/* Threads that take tasks by turns (turns.h), except that low-priority tasks never get the last
 * one.
 */
#pragma once

#include "kernels/base/cancel.h"
#include "server/base/turns.h"

typedef struct sm_thread_pool sm_thread_pool;

/* Lives in whatever it works for, which must last until `run` is called. */
typedef struct sm_task {
    void (*run)(void *context, int worker);
    void *context;
    /* May be NULL. Once it has fired, `run` must be quick and use no worker. */
    const sm_cancel_token *cancel;
    sm_turn turn;
} sm_task;

static inline sm_task *sm_task_of(sm_turn *turn) {
    return (sm_task *)((char *)turn - offsetof(sm_task, turn));
}

/* What each thread does first and last. Either may be NULL. `end` follows a failed `begin` too. */
typedef struct {
    bool (*begin)(void *context, int worker, sm_error *error);
    void (*end)(void *context, int worker);
    void *context;
} sm_thread_pool_hooks;

/* Returns when every thread has begun, one after the other. NULL if any could not. */
sm_thread_pool *sm_thread_pool_open(const char *name, int threads, sm_thread_pool_hooks hooks,
                                    sm_error *error);

/* Finishes the tasks first. Takes NULL. */
void sm_thread_pool_close(sm_thread_pool *pool);

void sm_thread_pool_post(sm_thread_pool *pool, sm_task *task);

/* Runs the waiting tasks whose cancel token has fired, on this thread and as worker -1. */
void sm_thread_pool_hurry(sm_thread_pool *pool);

/* How many tasks are running. */
int sm_thread_pool_busy(sm_thread_pool *pool);
