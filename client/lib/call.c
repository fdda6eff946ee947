/* A call: its checks, its deadline, its progress, and its retries.
 *
 * A 503 or a 429 is tried again, since it promises that nothing was done. After a broken connection
 * or a gateway's error the server may have acted, so that is for the caller to judge, unless the
 * request only polls a job. (transfer.c says when libcurl itself sends again.) */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/lib/internal.h"

static const double TICK = 0.1; /* seconds between reports in a pause, and the shortest pause */

double smalti__now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

smalti__call smalti__begin(smalti_client *client) {
    return (smalti__call){
        .client = client,
        .deadline = client && client->timeout > 0 ? smalti__now() + client->timeout : INFINITY,
        .patience = client ? client->patience : 0};
}

bool smalti__fail_timeout(const smalti__call *call, smalti_reply *reply) {
    return smalti__fail(reply, "timed_out", "%s did not finish within the timeout of %g s",
                        call->client->label, call->client->timeout);
}

bool smalti__report(smalti__call *call, int stage, double done, double total, smalti_reply *reply) {
    const smalti_client *client = call->client;
    if (call->polling && stage != SMALTI_RETRYING) {
        stage = SMALTI_RUNNING;
        done = call->job_progress;
        total = 1;
    }
    return !client->progress || client->progress(client->context, stage, done, total) == 0 ||
           smalti__fail(reply, "interrupted", "interrupted");
}

bool smalti__pause(smalti__call *call, int stage, double seconds, smalti_reply *reply) {
    const double start = smalti__now();
    for (;;) {
        const double now = smalti__now(), left = start + seconds - now;
        if (now >= call->deadline)
            return smalti__fail_timeout(call, reply);
        if (left <= 0)
            return true;
        if (!smalti__report(call, stage, now - start, seconds, reply))
            return false;
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * (left < TICK ? left : TICK))}, NULL);
    }
}

/* Retry-After is seconds or a date. `seconds` stands in where there is none. */
static double delay_of(const smalti_reply *reply, double seconds) {
    const char *text = smalti_reply_header(reply, "Retry-After");
    if (text && *text && !text[strspn(text, "0123456789")]) {
        seconds = (double)strtoull(text, NULL, 10);
    } else if (text) {
        const time_t date = curl_getdate(text, NULL);
        seconds = date < 0 ? seconds : difftime(date, time(NULL));
    }
    return seconds > TICK ? seconds : TICK;
}

static bool is_key(const char *key) {
    for (const unsigned char *c = (const unsigned char *)key; *c; c++)
        if (*c <= ' ' || *c == 0x7f)
            return false;
    return *key;
}

static bool check(const smalti_client *client, const smalti_request *request, smalti_reply *reply) {
    if (!client || client->starved || !request || request->starved)
        return smalti__fail_memory(reply);
    if (!client->base)
        return smalti__fail(reply, "bad_argument",
                            "the URL must be http://HOST:PORT, https://HOST:PORT or unix:PATH, "
                            "without a user, a password or a query");
    if (client->key && !is_key(client->key))
        return smalti__fail(reply, "bad_argument",
                            "the key is empty, or has a space or a control character in it");
    return !request->mistake || smalti__fail(reply, "bad_argument", "%s", request->mistake);
}

/* What a daemon's restart looks like, from here or through a proxy. */
static bool is_outage(const smalti_reply *reply) {
    const char *code = smalti_reply_code(reply);
    return reply->status == 502 || reply->status == 504 || strcmp(code, "cannot_connect") == 0 ||
           strcmp(code, "connection_lost") == 0;
}

smalti_reply *smalti__perform(smalti__call *call, const smalti_request *request) {
    for (double waited = 0, delay = 0;;) {
        smalti_reply *reply = smalti__reply_new();
        if (!reply || !check(call->client, request, reply) ||
            !smalti__pause(call, SMALTI_RETRYING, delay, reply))
            return reply;
        const double start = smalti__now();
        smalti__transfer(call, request, reply);
        if (reply->status == 503 || reply->status == 429) {
            delay = delay_of(reply, 1);
        } else if (call->polling && is_outage(reply)) {
            waited += smalti__now() - start; /* failing to connect can itself take long */
            delay = delay_of(reply, waited < 1 ? waited : 1);
        } else {
            return reply;
        }
        waited += delay;
        if (waited > call->patience || smalti__now() + delay >= call->deadline)
            return reply;
        smalti_reply_free(reply);
    }
}

smalti_reply *smalti_send(smalti_client *client, const smalti_request *request) {
    smalti__call call = smalti__begin(client);
    return smalti__perform(&call, request);
}
