/* The members are plain and the accesses atomic, since CUDA files include the header too. */
#include "kernels/base/cancel.h"

#include "kernels/base/clock.h"

void sm_cancel_after(sm_cancel_token *cancel, double milliseconds, const char *setting) {
    cancel->deadline = sm_now() + milliseconds;
    cancel->allowed = milliseconds;
    cancel->setting = setting;
    __atomic_store_n(&cancel->stopped, SM_OK, __ATOMIC_RELAXED);
    __atomic_store_n(&cancel->progress, 0, __ATOMIC_RELAXED);
    sm_progress_focus(cancel, 0, 1);
}

void sm_cancel_now(sm_cancel_token *cancel, sm_code why) {
    __atomic_store_n(&cancel->stopped, why, __ATOMIC_RELAXED);
}

static sm_code verdict(const sm_cancel_token *cancel) {
    const sm_code stopped = cancel ? __atomic_load_n(&cancel->stopped, __ATOMIC_RELAXED) : SM_OK;
    return cancel && stopped == SM_OK && sm_now() > cancel->deadline ? SM_DEADLINE : stopped;
}

bool sm_is_cancelled(const sm_cancel_token *cancel) {
    return verdict(cancel) != SM_OK;
}

bool sm_cancel_check(const sm_cancel_token *cancel, sm_error *error) {
    const sm_code code = verdict(cancel);
    if (code == SM_DEADLINE)
        return sm_fail(error, code,
                       "the job did not finish within %g s (%s); try again later, or with a "
                       "smaller image or task",
                       cancel->allowed / 1e3, cancel->setting);
    if (code == SM_CLIENT_LEFT)
        return sm_fail(
            error, code,
            "the connection was closed; keep both of its directions open until the reply has come");
    if (code == SM_CANCELLED)
        return sm_fail(error, code, "the job was cancelled");
    return code == SM_OK || sm_fail(error, code, "the daemon is restarting; try again shortly");
}

void sm_progress_focus(sm_cancel_token *cancel, double from, double to) {
    if (!cancel)
        return;
    cancel->from = from;
    cancel->span = to - from;
    sm_progress_report(cancel, 0);
}

void sm_progress_report(sm_cancel_token *cancel, double fraction) {
    const int progress = cancel ? (int)(1000 * (cancel->from + fraction * cancel->span)) : 0;
    if (progress > sm_progress(cancel))
        __atomic_store_n(&cancel->progress, progress, __ATOMIC_RELAXED);
}

int sm_progress(const sm_cancel_token *cancel) {
    return cancel ? __atomic_load_n(&cancel->progress, __ATOMIC_RELAXED) : 0;
}
