#include "server/base/thread_pool.h"

#include <pthread.h>
#include <stdlib.h>

struct sm_thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t posted, begun;
    sm_turns waiting;
    sm_thread_pool_hooks hooks;
    sm_error *error; /* while opening */
    int size, started, ready, busy, low_priority;
    bool failed, closing;
    pthread_t threads[];
};

static sm_task *take(sm_thread_pool *pool) {
    const bool low_priority_may = pool->low_priority < SM_MAX(1, pool->size - 1);
    sm_turn **link = &pool->waiting.first;
    while (*link && (*link)->low_priority && !low_priority_may)
        link = &(*link)->next;
    return *link ? sm_task_of(sm_turns_take(&pool->waiting, link)) : NULL;
}

/* Called and returns with the lock held. */
static void serve(sm_thread_pool *pool, int worker) {
    for (;;) {
        const sm_task *taken = take(pool);
        if (!taken && pool->closing)
            return;
        if (!taken) {
            pthread_cond_wait(&pool->posted, &pool->lock);
            continue;
        }
        const sm_task task = *taken; /* running it may free it */
        pool->busy++;
        pool->low_priority += task.turn.low_priority;
        pthread_mutex_unlock(&pool->lock);
        task.run(task.context, worker);
        pthread_mutex_lock(&pool->lock);
        pool->busy--;
        pool->low_priority -= task.turn.low_priority;
        if (task.turn.low_priority && pool->waiting.first)
            pthread_cond_signal(&pool->posted);
    }
}

static void *work(void *context) {
    sm_thread_pool *pool = context;
    const sm_thread_pool_hooks hooks = pool->hooks;
    pthread_mutex_lock(&pool->lock);
    const int worker = pool->ready++;
    if (hooks.begin && !hooks.begin(hooks.context, worker, pool->error))
        pool->failed = true;
    pthread_cond_signal(&pool->begun);
    serve(pool, worker);
    pthread_mutex_unlock(&pool->lock);
    if (hooks.end)
        hooks.end(hooks.context, worker);
    return NULL;
}

sm_thread_pool *sm_thread_pool_open(const char *name, int threads, sm_thread_pool_hooks hooks,
                                    sm_error *error) {
    sm_thread_pool *pool = calloc(1, sizeof *pool + threads * sizeof(pthread_t));
    if (!pool) {
        (void)sm_fail_memory(error);
        return NULL;
    }
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->posted, NULL);
    pthread_cond_init(&pool->begun, NULL);
    pool->hooks = hooks;
    pool->error = error;
    pool->size = threads;
    pthread_mutex_lock(&pool->lock);
    while (pool->started < threads && !pool->failed) {
        if (pthread_create(&pool->threads[pool->started], NULL, work, pool) != 0) {
            pool->failed = !sm_fail(error, SM_OUT_OF_MEMORY, "cannot start a %s thread", name);
            break;
        }
        pthread_setname_np(pool->threads[pool->started++], name);
        while (pool->ready < pool->started)
            pthread_cond_wait(&pool->begun, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    if (!pool->failed)
        return pool;
    sm_thread_pool_close(pool);
    return NULL;
}

void sm_thread_pool_close(sm_thread_pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->begun);
    pthread_cond_destroy(&pool->posted);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void sm_thread_pool_post(sm_thread_pool *pool, sm_task *task) {
    pthread_mutex_lock(&pool->lock);
    sm_turns_add(&pool->waiting, &task->turn);
    pthread_cond_signal(&pool->posted); /* under the lock, so that the pool outlives this call */
    pthread_mutex_unlock(&pool->lock);
}

void sm_thread_pool_hurry(sm_thread_pool *pool) {
    sm_turn *over = NULL, **end = &over;
    pthread_mutex_lock(&pool->lock);
    for (sm_turn **link = &pool->waiting.first; *link;) {
        if (sm_is_cancelled(sm_task_of(*link)->cancel)) {
            *end = sm_turns_drop(&pool->waiting, link);
            end = &(*end)->next;
        } else {
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    while (over) {
        const sm_task *task = sm_task_of(over);
        over = over->next;
        task->run(task->context, -1);
    }
}

int sm_thread_pool_busy(sm_thread_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    const int busy = pool->busy;
    pthread_mutex_unlock(&pool->lock);
    return busy;
}
