/* Asynchronous jobs. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/internal.h"

/* Polls start close together, so that a short job is not held up, and draw apart. In seconds. */
static const double FIRST_INTERVAL = 0.01, LONGEST_INTERVAL = 0.5;

static smalti_reply *ask(smalti__call *call, const char *method, const char *route,
                         const char *id) {
    smalti_request *request = smalti_request_route(method, route, id, NULL);
    smalti_reply *reply = smalti__perform(call, request);
    smalti_request_free(request);
    return reply;
}

static smalti_reply *expect_job(smalti_reply *reply) {
    if (!smalti_reply_error(reply) &&
        !(smalti_reply_value(reply, "id") && smalti_reply_value(reply, "state")))
        smalti__fail(reply, "bad_reply", "the server's reply does not describe a job");
    return reply;
}

static smalti_reply *status_of(smalti__call *call, const char *id) {
    return expect_job(ask(call, "GET", "/v1/jobs/{id}", id));
}

static bool is_in_state(smalti_reply *status, const char *state) {
    const char *found = smalti_reply_error(status) ? NULL : smalti_reply_value(status, "state");
    return found && strcmp(found, state) == 0;
}

/* The program's locale may want a decimal comma. */
static double progress_of(smalti_reply *status) {
    const char *text = smalti_reply_value(status, "progress");
    locale_t plain = text ? newlocale(LC_NUMERIC_MASK, "C", (locale_t)0) : (locale_t)0;
    if (!plain)
        return 0;
    const double progress = strtod_l(text, NULL, plain);
    freelocale(plain);
    return progress > 1 ? 1 : progress > 0 ? progress : 0;
}

/* Whether there is no more to wait for. A job that ended badly gives `status` its error. */
static bool has_ended(smalti_reply *status) {
    if (is_in_state(status, "cancelled"))
        smalti__fail(status, "job_cancelled", "the job was cancelled");
    if (is_in_state(status, "failed")) {
        const char *code = smalti_reply_value(status, "error.code");
        const char *detail = smalti_reply_value(status, "error.detail");
        smalti__fail(status, code && *code ? code : "bad_reply", "%s",
                     detail ? detail : "the job failed, and the server does not say why");
    }
    return smalti_reply_error(status) || is_in_state(status, "done");
}

smalti_reply *smalti_job_submit(smalti_client *client, const smalti_request *request) {
    smalti__call call = smalti__begin(client);
    call.async = true;
    return expect_job(smalti__perform(&call, request));
}

smalti_reply *smalti_job_status(smalti_client *client, const char *id) {
    smalti__call call = smalti__begin(client);
    return status_of(&call, id);
}

smalti_reply *smalti_job_wait(smalti_client *client, const char *id) {
    smalti__call call = smalti__begin(client);
    double interval = FIRST_INTERVAL;
    call.polling = true;
    for (;;) {
        smalti_reply *status = status_of(&call, id);
        if (has_ended(status))
            return status;
        call.job_progress = progress_of(status);
        if (!smalti__pause(&call, SMALTI_RUNNING, interval, status))
            return status;
        smalti_reply_free(status);
        interval = 1.5 * interval < LONGEST_INTERVAL ? 1.5 * interval : LONGEST_INTERVAL;
    }
}

/* A 503 may be the stored result of a failed job, which no retry will change. */
smalti_reply *smalti_job_result(smalti_client *client, const char *id) {
    static const char route[] = "/v1/jobs/{id}/result";
    smalti__call call = smalti__begin(client), once = call;
    once.patience = 0;
    smalti_reply *reply = ask(&once, "GET", route, id);
    if (smalti_reply_status(reply) != 503)
        return reply;
    smalti_reply_free(reply);
    smalti_reply *status = status_of(&call, id);
    if (smalti_reply_error(status))
        return status;
    const bool failed = is_in_state(status, "failed");
    smalti_reply_free(status);
    return ask(failed ? &once : &call, "GET", route, id);
}

smalti_reply *smalti_job_delete(smalti_client *client, const char *id) {
    smalti__call call = smalti__begin(client);
    return ask(&call, "DELETE", "/v1/jobs/{id}", id);
}
