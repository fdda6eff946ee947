#include "server/codecs/stoppable.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "kernels/runtime/cpu/parallel.h"

#ifndef sigev_notify_thread_id /* glibc has the name only since 2.41 */
#define sigev_notify_thread_id _sigev_un._tid
#endif

enum { TICK = SIGURG, TICK_NANOSECONDS = 20 * 1000 * 1000 }; /* debuggers let that signal pass */

typedef struct {
    const sm_cancel_token *cancel;
    void (*body)(void *context, int first, int end);
    void *context;
} cancellable;

static void run_band(void *context, int first, int end) {
    const cancellable *w = context;
    if (!sm_is_cancelled(w->cancel))
        w->body(w->context, first, end);
}

void sm_cancellable_rows(const sm_cancel_token *cancel, int rows, size_t row_size,
                         void (*body)(void *context, int first, int end), void *context) {
    sm_parallel_rows(rows, row_size, run_band, &(cancellable){cancel, body, context});
}

static _Thread_local struct {
    const sm_cancel_token *volatile cancel;
    volatile sig_atomic_t shielded;
    sigjmp_buf escape;
} running;

static void on_tick(int number) {
    (void)number;
    const sm_cancel_token *cancel = running.cancel;
    if (!running.shielded && sm_is_cancelled(cancel)) {
        running.cancel = NULL;
        siglongjmp(running.escape, 1);
    }
}

static void take_ticks(void) {
    sigaction(TICK, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
}

static bool start_ticking(timer_t *timer) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct timespec tick = {.tv_nsec = TICK_NANOSECONDS};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK};
    event.sigev_notify_thread_id = gettid();
    pthread_once(&once, take_ticks);
    if (timer_create(CLOCK_MONOTONIC, &event, timer) != 0)
        return false;
    timer_settime(*timer, 0, &(struct itimerspec){tick, tick}, NULL);
    return true;
}

void sm_run_stoppable(const sm_cancel_token *cancel, void (*body)(void *context), void *context) {
    timer_t timer;
    if (!cancel || !start_ticking(&timer)) {
        body(context);
        return;
    }
    if (!sigsetjmp(running.escape, true)) {
        running.cancel = cancel;
        body(context);
        running.cancel = NULL;
    }
    timer_delete(timer);
}

void sm_shield(bool raised) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    running.shielded = raised;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}
