#include "server/http/metrics.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "kernels/base/clock.h"
#include "kernels/cache.h"
#include "server/http/runner.h"
#include "server/log.h"
#include "server/version.h"

enum { STATUSES = 600, MOST_OPS = 64, MOST_CODECS = 16 };

static const double bounds[] = {0.1, 0.25, 0.5, 1,   2.5, 5,     10,  25,
                                50,  100,  250, 500, 1e3, 2.5e3, 1e4, 6e4}; /* milliseconds */

typedef _Atomic uint64_t counter;

typedef struct {
    counter buckets[SM_COUNT(bounds) + 1], microseconds;
} histogram;

/* The last of the routes stands for none. */
struct sm_metrics {
    int64_t started;
    counter requests[SM_MOST_ROUTES + 1][STATUSES], operations[MOST_OPS];
    counter codecs[2][MOST_CODECS][2]; /* decoding or encoding; on the host or the device */
    histogram durations[SM_MOST_ROUTES + 1], stages[SM_STAGE_COUNT];
};

sm_metrics *sm_metrics_open(void) {
    sm_metrics *m = calloc(1, sizeof *m);
    if (m)
        m->started = sm_wall_clock();
    return m;
}

static void observe(histogram *h, double milliseconds) {
    int bucket = 0;
    while (bucket < SM_COUNT(bounds) && milliseconds > bounds[bucket])
        bucket++;
    h->buckets[bucket]++;
    h->microseconds += (uint64_t)(1e3 * SM_MAX(milliseconds, 0));
}

void sm_count_request(sm_metrics *m, const sm_route *route, int status, double milliseconds) {
    const ptrdiff_t index = route ? route - sm_routes : SM_MOST_ROUTES;
    m->requests[index][status]++;
    observe(&m->durations[index], milliseconds);
}

static void count_codec(counter counts[MOST_CODECS][2], const sm_codec *codec, bool on_device) {
    for (int i = 0; i < MOST_CODECS && sm_codecs[i]; i++)
        if (sm_codecs[i] == codec)
            counts[i][on_device]++;
}

void sm_count_job(sm_metrics *m, const sm_job *job) {
    for (int stage = 0; stage < SM_STAGE_COUNT; stage++)
        observe(&m->stages[stage], job->milliseconds[stage]);
    for (int step = 0; step < job->step_count; step++)
        for (int i = 0; i < MOST_OPS && sm_ops[i]; i++)
            if (sm_ops[i] == job->steps[step].call.op)
                m->operations[i]++;
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        count_codec(m->codecs[0], job->inputs[i].header.codec, job->inputs[i].on_device);
    count_codec(m->codecs[1], job->delivery.codec, job->encodes_on_device);
}

/* Prometheus's text format */

typedef struct {
    FILE *to;
    const char *name; /* of the family that is being written */
    char labels[160];
} page;

static void family(page *p, const char *name, const char *type, const char *help) {
    p->name = name;
    fprintf(p->to, "# HELP smalti_%s %s\n# TYPE smalti_%s %s\n", name, help, name, type);
}

#define LABEL(p, ...) snprintf((p)->labels, sizeof(p)->labels, __VA_ARGS__)

static void sample(page *p, const char *suffix, double value) {
    fprintf(p->to, "smalti_%s%s%s%s%s %.15g\n", p->name, suffix, *p->labels ? "{" : "", p->labels,
            *p->labels ? "}" : "", value);
}

static void single(page *p, const char *name, const char *type, const char *help, double value) {
    family(p, name, type, help);
    *p->labels = '\0';
    sample(p, "", value);
}

static void write_histogram(page *p, const histogram *h) {
    uint64_t total = 0;
    for (int i = 0; i <= SM_COUNT(bounds); i++) {
        char bound[16] = "+Inf";
        if (i < SM_COUNT(bounds))
            snprintf(bound, sizeof bound, "%g", bounds[i] / 1e3);
        fprintf(p->to, "smalti_%s_bucket{%s,le=\"%s\"} %" PRIu64 "\n", p->name, p->labels, bound,
                total += h->buckets[i]);
    }
    sample(p, "_sum", (double)h->microseconds / 1e6);
    sample(p, "_count", (double)total);
}

static sm_route route_at(int index) {
    return index < SM_MOST_ROUTES ? sm_routes[index]
                                  : (sm_route){.method = "other", .path = "other"};
}

static void write_requests(page *p, const sm_metrics *m) {
    bool used[SM_MOST_ROUTES + 1] = {0};
    family(p, "requests_total", "counter", "Requests that have ended.");
    for (int i = 0; i <= SM_MOST_ROUTES; i++) {
        for (int status = 0; status < STATUSES; status++) {
            if (m->requests[i][status] == 0)
                continue;
            used[i] = true;
            LABEL(p, "method=\"%s\",route=\"%s\",status=\"%d\"", route_at(i).method,
                  route_at(i).path, status);
            sample(p, "", (double)m->requests[i][status]);
        }
    }
    family(p, "request_duration_seconds", "histogram",
           "From a request's headers to the end of its reply.");
    for (int i = 0; i <= SM_MOST_ROUTES; i++) {
        if (!used[i])
            continue;
        LABEL(p, "method=\"%s\",route=\"%s\"", route_at(i).method, route_at(i).path);
        write_histogram(p, &m->durations[i]);
    }
}

static void write_jobs(page *p, const sm_metrics *m) {
    static const char *const stages[SM_STAGE_COUNT] = {"queue", "decode", "run", "encode"};
    family(p, "stage_duration_seconds", "histogram", "The stages of jobs that have succeeded.");
    for (int i = 0; i < SM_STAGE_COUNT; i++) {
        LABEL(p, "stage=\"%s\"", stages[i]);
        write_histogram(p, &m->stages[i]);
    }
    family(p, "operations_total", "counter", "The steps of those jobs.");
    for (int i = 0; i < MOST_OPS && sm_ops[i]; i++) {
        LABEL(p, "op=\"%s\"", sm_ops[i]->name);
        sample(p, "", (double)m->operations[i]);
    }
    family(p, "images_total", "counter", "Their files, by where they were decoded or encoded.");
    for (int i = 0; i < 4 * MOST_CODECS && sm_codecs[i / 4]; i++) {
        const int codec = i / 4, encoding = i / 2 % 2, on_device = i % 2;
        LABEL(p, "stage=\"%s\",format=\"%s\",route=\"%s\"", encoding ? "encode" : "decode",
              sm_codecs[codec]->name, on_device ? "gpu" : "cpu");
        if (m->codecs[encoding][codec][on_device] > 0)
            sample(p, "", (double)m->codecs[encoding][codec][on_device]);
    }
}

static void write_devices(page *p, sm_scheduler *scheduler) {
    static const char *const gauges[][2] = {
        {"device_up", "Whether it takes jobs."},
        {"device_queued_jobs", "Jobs that are not on one of its streams."},
        {"device_running_jobs", "Jobs that are."},
        {"device_memory_limit_bytes", "What its jobs may reserve."},
        {"device_memory_reserved_bytes", "What they have reserved."},
        {"device_memory_cached_bytes", "Tiles' features that it keeps."},
    };
    sm_load loads[SM_MAX_STATIONS];
    const int count = sm_scheduler_loads(scheduler, loads);
    for (int i = 0; i < SM_COUNT(gauges); i++) {
        family(p, gauges[i][0], "gauge", gauges[i][1]);
        for (const sm_load *l = loads; l < loads + count; l++) {
            const size_t values[SM_COUNT(gauges)] = {
                !l->failed,  l->queued,
                l->running,  l->station->max_memory,
                l->reserved, sm_cache_size(l->station->device.cache)};
            LABEL(p, "device=\"%s\"", l->station->id);
            sample(p, "", (double)values[i]);
        }
    }
}

static void write_service(page *p, const sm_service *s) {
    const sm_usage usage = sm_scheduler_usage(s->scheduler);
    family(p, "build_info", "gauge", "The release.");
    LABEL(p, "version=\"%s\"", SM_VERSION);
    sample(p, "", 1);
    single(p, "start_time_seconds", "gauge", "When it last started, also afresh.",
           (double)s->metrics->started / 1e3);
    single(p, "queue_depth", "gauge", "Requests that are waiting or running, of max_queue.",
           (double)usage.places);
    single(p, "memory_limit_bytes", "gauge", "max_memory.", (double)s->settings->max_memory);
    single(p, "memory_reserved_bytes", "gauge", "Host memory that jobs have reserved.",
           (double)usage.reserved);
    single(p, "memory_unread_bytes", "gauge", "Replies that are on their way.",
           (double)usage.unread);
    single(p, "memory_uploads_bytes", "gauge", "Requests' bodies.", (double)s->uploads);
    single(p, "connections", "gauge", "Open connections.", s->clients.count);
    single(p, "log_lines_dropped_total", "counter", "Lines that the log's reader was too slow for.",
           (double)sm_log_dropped());
    single(p, "store_up", "gauge", "Whether the store of jobs can be used.",
           sm_runner_count(s->runner, SM_JOB_QUEUED) >= 0);
    family(p, "stored_jobs", "gauge", "Asynchronous jobs, of every daemon that shares the store.");
    for (int state = 0, count;
         state < SM_JOB_STATES && (count = sm_runner_count(s->runner, state)) >= 0; state++) {
        LABEL(p, "state=\"%s\"", sm_job_states[state]);
        sample(p, "", count);
    }
}

void sm_report_metrics(sm_exchange *exchange) {
    char *text = NULL;
    size_t size = 0;
    page p = {.to = open_memstream(&text, &size)};
    if (p.to) {
        write_requests(&p, exchange->service->metrics);
        write_jobs(&p, exchange->service->metrics);
        write_devices(&p, exchange->service->scheduler);
        write_service(&p, exchange->service);
    }
    exchange->reply.status = 200;
    exchange->reply.content_type = "text/plain; version=0.0.4; charset=utf-8";
    if (!p.to || fclose(p.to) != 0 || !sm_buffer_append(&exchange->reply.body, text, size))
        sm_reply_json(&exchange->reply, 0, NULL);
    free(text);
}
