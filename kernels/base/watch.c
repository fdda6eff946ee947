/* The members are plain and the accesses atomic, since CUDA files include the header too. */
#include "kernels/base/watch.h"

#include "kernels/base/clock.h"

void sm_watch_start(sm_watch *watch, double milliseconds, const char *setting) {
    watch->deadline = sm_now() + milliseconds;
    watch->allowed = milliseconds;
    watch->setting = setting;
    __atomic_store_n(&watch->stopped, SM_OK, __ATOMIC_RELAXED);
    __atomic_store_n(&watch->progress, 0, __ATOMIC_RELAXED);
    sm_watch_focus(watch, 0, 1);
}

void sm_watch_stop(sm_watch *watch, sm_code why) {
    __atomic_store_n(&watch->stopped, why, __ATOMIC_RELAXED);
}

static sm_code verdict(const sm_watch *watch) {
    const sm_code stopped = watch ? __atomic_load_n(&watch->stopped, __ATOMIC_RELAXED) : SM_OK;
    return watch && stopped == SM_OK && sm_now() > watch->deadline ? SM_DEADLINE : stopped;
}

bool sm_watch_is_over(const sm_watch *watch) {
    return verdict(watch) != SM_OK;
}

bool sm_watch_check(const sm_watch *watch, sm_error *error) {
    const sm_code code = verdict(watch);
    if (code == SM_DEADLINE)
        return sm_fail(error, code,
                       "the job did not finish within %g s (%s); try again later, or with a "
                       "smaller image or task",
                       watch->allowed / 1e3, watch->setting);
    if (code == SM_CLIENT_LEFT)
        return sm_fail(
            error, code,
            "the connection was closed; keep both of its directions open until the reply has come");
    if (code == SM_CANCELLED)
        return sm_fail(error, code, "the job was cancelled");
    return code == SM_OK || sm_fail(error, code, "the daemon is restarting; try again shortly");
}

void sm_watch_focus(sm_watch *watch, double from, double to) {
    if (!watch)
        return;
    watch->from = from;
    watch->span = to - from;
    sm_watch_report(watch, 0);
}

void sm_watch_report(sm_watch *watch, double fraction) {
    const int progress = watch ? (int)(1000 * (watch->from + fraction * watch->span)) : 0;
    if (progress > sm_watch_progress(watch))
        __atomic_store_n(&watch->progress, progress, __ATOMIC_RELAXED);
}

int sm_watch_progress(const sm_watch *watch) {
    return watch ? __atomic_load_n(&watch->progress, __ATOMIC_RELAXED) : 0;
}
