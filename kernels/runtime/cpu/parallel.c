#include "kernels/runtime/cpu/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_THREADS = 255 };

typedef struct loop {
    void (*body)(void *context, int item, int slot);
    void *context;
    const sm_cancel_token *cancel;
    int count;
    atomic_int next_item;
    int next_slot, joiners; /* guarded by the lock, like the list */
    struct loop *next;
} loop;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t posted, left;
    loop *loops;
    pthread_t threads[MAX_THREADS];
    int count;
    bool closing;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .posted = PTHREAD_COND_INITIALIZER,
          .left = PTHREAD_COND_INITIALIZER};

static void work_on(loop *l, int slot) {
    for (int item; (item = atomic_fetch_add(&l->next_item, 1)) < l->count;) {
        if (sm_is_cancelled(l->cancel))
            l->next_item = l->count;
        else
            l->body(l->context, item, slot);
    }
}

static loop *loop_in_need(void) {
    loop *l = pool.loops;
    while (l &&
           (atomic_load(&l->next_item) >= l->count || l->next_slot >= sm_parallel_slots(l->count)))
        l = l->next;
    return l;
}

static void *help(void *unused) {
    (void)unused;
    pthread_mutex_lock(&pool.lock);
    while (!pool.closing) {
        loop *l = loop_in_need();
        if (!l) {
            pthread_cond_wait(&pool.posted, &pool.lock);
            continue;
        }
        const int slot = l->next_slot++;
        l->joiners++;
        pthread_mutex_unlock(&pool.lock);
        work_on(l, slot);
        pthread_mutex_lock(&pool.lock);
        if (--l->joiners == 0)
            pthread_cond_broadcast(&pool.left);
    }
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

void sm_parallel_open(int threads) {
    pthread_mutex_lock(&pool.lock);
    pool.closing = false;
    while (pool.count < SM_MIN(threads - 1, MAX_THREADS) &&
           pthread_create(&pool.threads[pool.count], NULL, help, NULL) == 0)
        pthread_setname_np(pool.threads[pool.count++], "loop");
    pthread_mutex_unlock(&pool.lock);
}

void sm_parallel_close(void) {
    pthread_mutex_lock(&pool.lock);
    pool.closing = true;
    pthread_cond_broadcast(&pool.posted);
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < pool.count; i++)
        pthread_join(pool.threads[i], NULL);
    pool.count = 0;
}

int sm_parallel_slots(int count) {
    return SM_CLAMP(count, 1, pool.count + 1);
}

static void run_loop(const sm_cancel_token *cancel, int count,
                     void (*body)(void *context, int item, int slot), void *context) {
    loop l = {.body = body, .context = context, .cancel = cancel, .count = count, .next_slot = 1};
    const int slots = sm_parallel_slots(count);
    if (slots == 1) {
        work_on(&l, 0);
        return;
    }
    pthread_mutex_lock(&pool.lock);
    loop **link = &pool.loops;
    while (*link)
        link = &(*link)->next;
    *link = &l;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 1; i < slots; i++)
        pthread_cond_signal(&pool.posted);

    work_on(&l, 0);

    pthread_mutex_lock(&pool.lock);
    for (link = &pool.loops; *link != &l;)
        link = &(*link)->next;
    *link = l.next;
    while (l.joiners > 0)
        pthread_cond_wait(&pool.left, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

void sm_parallel(int count, void (*body)(void *context, int item, int slot), void *context) {
    run_loop(NULL, count, body, context);
}

void sm_lane_parallel(sm_lane *lane, int count, void (*body)(void *context, int item, int slot),
                      void *context) {
    if (sm_lane_ok(lane))
        run_loop(lane->cancel, count, body, context);
    sm_lane_go_on(lane);
}

typedef struct {
    void (*body)(void *context, int first, int end);
    void *context;
    int rows, band;
} banded;

static void run_band(void *context, int item, int slot) {
    (void)slot;
    const banded *b = context;
    b->body(b->context, item * b->band, SM_MIN(b->rows, (item + 1) * b->band));
}

void sm_parallel_rows(int rows, size_t row_size, void (*body)(void *context, int first, int end),
                      void *context) {
    banded b = {body, context, rows, sm_band_rows(row_size)};
    sm_parallel(SM_CEIL_DIV(rows, b.band), run_band, &b);
}

void sm_lane_rows(sm_lane *lane, int rows, size_t row_size,
                  void (*body)(void *context, int first, int end), void *context) {
    banded b = {body, context, rows, sm_band_rows(row_size)};
    sm_lane_parallel(lane, SM_CEIL_DIV(rows, b.band), run_band, &b);
}
