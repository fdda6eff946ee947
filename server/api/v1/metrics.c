#include "server/api/v1/metrics.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "kernels/ops/registry.h"
#include "kernels/runtime/cache.h"
#include "server/api/async/runner.h"
#include "server/api/v1/handlers.h"
#include "server/base/log.h"
#include "server/version.h"

static const double bounds[] = {0.1, 0.25, 0.5, 1,   2.5, 5,     10,  25,
                                50,  100,  250, 500, 1e3, 2.5e3, 1e4, 6e4}; /* milliseconds */

typedef _Atomic uint64_t counter;

typedef struct {
    counter buckets[SM_COUNT(bounds) + 1], microseconds;
} histogram;

typedef struct {
    counter statuses[SM_STATUSES];
    histogram duration;
} route_counts;

typedef struct {
    counter images[2][2]; /* decoded or encoded; on the host or the device */
} codec_counts;

/* The arrays match `table`, sm_codecs and sm_ops, and follow this in its block. One more route
 * stands for none. */
struct sm_metrics {
    int64_t started;
    const sm_route *table;
    int route_count;
    route_counts *routes;
    codec_counts *codecs;
    counter *operations;
    histogram stages[SM_STAGE_COUNT];
};

sm_metrics *sm_metrics_open(const sm_route *table) {
    int routes = 0, codecs = 0, ops = 0;
    while (table[routes].path)
        routes++;
    while (sm_codecs[codecs])
        codecs++;
    while (sm_ops[ops])
        ops++;
    sm_metrics *m = calloc(1, sizeof *m + (routes + 1) * sizeof *m->routes +
                                  codecs * sizeof *m->codecs + ops * sizeof *m->operations);
    if (!m)
        return NULL;
    m->started = sm_wall_clock();
    m->table = table;
    m->route_count = routes;
    m->routes = (route_counts *)(m + 1);
    m->codecs = (codec_counts *)(m->routes + routes + 1);
    m->operations = (counter *)(m->codecs + codecs);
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
    route_counts *counts = &m->routes[route ? route - m->table : m->route_count];
    counts->statuses[status]++;
    observe(&counts->duration, milliseconds);
}

static void count_codec(sm_metrics *m, const sm_codec *codec, bool encoding, bool on_device) {
    for (int i = 0; sm_codecs[i]; i++)
        if (sm_codecs[i] == codec)
            m->codecs[i].images[encoding][on_device]++;
}

static void count_success(sm_metrics *m, const sm_job *job) {
    for (int stage = 0; stage < SM_STAGE_COUNT; stage++)
        observe(&m->stages[stage], job->milliseconds[stage]);
    for (int node = 0; node < job->node_count; node++)
        for (int i = 0; sm_ops[i]; i++)
            if (sm_ops[i] == job->nodes[node].call.op && !job->nodes[node].is_twin)
                m->operations[i]++;
    for (int i = 0; i < job->file_count; i++)
        if (sm_job_uses_file(job, i))
            count_codec(m, job->files[i].header.codec, false, job->files[i].on_device);
    for (int i = 0; i < job->output_count; i++)
        count_codec(m, job->outputs[i].delivery.codec, true, job->outputs[i].on_device);
}

void sm_count_job(const sm_exchange *exchange, const sm_job *job) {
    const sm_caller *caller = &exchange->caller;
    const double *times = job->milliseconds;
    sm_space_figures *space =
        *caller->owner ? sm_figures_of(&exchange->api->spaces, caller->space) : NULL;
    if (space)
        space->microseconds +=
            (uint64_t)(1e3 * SM_MAX(times[SM_DECODE] + times[SM_RUN] + times[SM_ENCODE], 0));
    if (job->error.code == SM_OK)
        count_success(exchange->api->metrics, job);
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

static sm_route route_at(const sm_metrics *m, int index) {
    return m->table[index].path ? m->table[index] : (sm_route){.method = "other", .path = "other"};
}

static bool is_empty(const histogram *h) {
    for (int i = 0; i < SM_COUNT(h->buckets); i++)
        if (h->buckets[i] > 0)
            return false;
    return true;
}

static void write_requests(page *p, const sm_metrics *m) {
    family(p, "requests_total", "counter", "Requests that have ended.");
    for (int i = 0; i <= m->route_count; i++) {
        for (int status = 0; status < SM_STATUSES; status++) {
            if (m->routes[i].statuses[status] == 0)
                continue;
            LABEL(p, "method=\"%s\",route=\"%s\",status=\"%d\"", route_at(m, i).method,
                  route_at(m, i).path, status);
            sample(p, "", (double)m->routes[i].statuses[status]);
        }
    }
    family(p, "request_duration_seconds", "histogram",
           "From a request's headers to the end of its reply.");
    for (int i = 0; i <= m->route_count; i++) {
        if (is_empty(&m->routes[i].duration))
            continue;
        LABEL(p, "method=\"%s\",route=\"%s\"", route_at(m, i).method, route_at(m, i).path);
        write_histogram(p, &m->routes[i].duration);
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
    for (int i = 0; sm_ops[i]; i++) {
        LABEL(p, "op=\"%s\"", sm_ops[i]->name);
        sample(p, "", (double)m->operations[i]);
    }
    family(p, "images_total", "counter", "Their files, by where they were decoded or encoded.");
    for (int i = 0; sm_codecs[i / 4]; i++) {
        const int codec = i / 4, encoding = i / 2 % 2, on_device = i % 2;
        LABEL(p, "stage=\"%s\",format=\"%s\",route=\"%s\"", encoding ? "encode" : "decode",
              sm_codecs[codec]->name, on_device ? "gpu" : "cpu");
        if (m->codecs[codec].images[encoding][on_device] > 0)
            sample(p, "", (double)m->codecs[codec].images[encoding][on_device]);
    }
}

static void write_devices(page *p, sm_scheduler *scheduler) {
    static const char *const gauges[][2] = {
        {"device_up", "Whether it takes jobs."},
        {"device_queued_jobs", "Jobs that are not on one of its streams."},
        {"device_running_jobs", "Jobs that are."},
        {"device_memory_limit_bytes", "What its jobs may reserve."},
        {"device_memory_reserved_bytes", "What they have reserved."},
        {"device_memory_cached_bytes",
         "What it caches of libraries and collections, within library_cache."},
    };
    sm_load loads[SM_MAX_DEVICES];
    const int count = sm_scheduler_loads(scheduler, loads);
    single(p, "devices_missing", "gauge",
           "GPUs that could not be used, or did not come back after a fault.",
           sm_scheduler_missing(scheduler)->count);
    for (int i = 0; i < SM_COUNT(gauges); i++) {
        family(p, gauges[i][0], "gauge", gauges[i][1]);
        for (const sm_load *l = loads; l < loads + count; l++) {
            const size_t values[SM_COUNT(gauges)] = {
                !l->failed,  l->queued,
                l->running,  l->context->max_memory,
                l->reserved, sm_cache_size(l->context->device.cache)};
            LABEL(p, "device=\"%s\"", l->context->id);
            sample(p, "", (double)values[i]);
        }
    }
}

static void write_service(page *p, const sm_api *s) {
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
    single(p, "memory_uploads_bytes", "gauge", "Requests' bodies.", (double)s->service->uploads);
    single(p, "connections", "gauge", "Open connections.", s->service->clients.count);
    single(p, "log_lines_dropped_total", "counter", "Lines that the log's reader was too slow for.",
           (double)sm_log_dropped());
}

static void write_store(page *p, const sm_api *s) {
    const bool damaged =
        s->whole_store->is_damaged(s->whole_store) || sm_database_is_damaged(s->jobs->database);
    single(p, "store_up", "gauge", "Whether the store answers, and has shown no damage.",
           sm_runner_count(s->runner, SM_JOB_QUEUED) >= 0 && !damaged);
    single(p, "store_damaged", "gauge", "Whether it has shown damage since the start.", damaged);
    family(p, "stored_jobs", "gauge", "Asynchronous jobs, of every daemon that shares the store.");
    for (int state = 0, count;
         state < SM_JOB_STATES && (count = sm_runner_count(s->runner, state)) >= 0; state++) {
        LABEL(p, "state=\"%s\"", sm_job_states[state]);
        sample(p, "", count);
    }
}

/* Skips to the next that a viewer may see, and labels it. A key in a namespace sees only that. */
static const sm_space_figures *shown(page *p, const sm_space_figures *space, const char *viewer) {
    while (space && *viewer && strcmp(space->name, viewer) != 0)
        space = space->next;
    if (space)
        LABEL(p, "namespace=\"%s\"", space->name);
    return space;
}

static void write_spaces(page *p, const sm_space_figures *first, const char *viewer) {
    family(p, "namespace_requests_total", "counter", "Requests with a key that have ended.");
    for (const sm_space_figures *s = first; (s = shown(p, s, viewer)); s = s->next) {
        for (int status = 0; status < SM_STATUSES; status++) {
            if (s->requests[status] == 0)
                continue;
            LABEL(p, "namespace=\"%s\",status=\"%d\"", s->name, status);
            sample(p, "", (double)s->requests[status]);
        }
    }
    family(p, "namespace_job_seconds_total", "counter",
           "The time that their jobs have taken to decode, run and encode.");
    for (const sm_space_figures *s = first; (s = shown(p, s, viewer)); s = s->next)
        sample(p, "", (double)s->microseconds / 1e6);
    family(p, "namespace_storage_bytes", "gauge",
           "Its libraries and collections, as max_storage counts them.");
    for (const sm_space_figures *s = first; (s = shown(p, s, viewer)); s = s->next)
        sample(p, "", (double)s->stored);
}

void sm_report_metrics(sm_exchange *exchange) {
    char *text = NULL;
    size_t size = 0;
    page p = {.to = open_memstream(&text, &size)};
    if (p.to) {
        write_requests(&p, exchange->api->metrics);
        write_jobs(&p, exchange->api->metrics);
        write_devices(&p, exchange->api->scheduler);
        write_service(&p, exchange->api);
        write_store(&p, exchange->api);
        if (exchange->service->keys)
            write_spaces(&p, exchange->api->spaces.first, exchange->caller.space);
    }
    exchange->reply.status = 200;
    exchange->reply.content_type = "text/plain; version=0.0.4; charset=utf-8";
    if (!p.to || fclose(p.to) != 0 || !sm_buffer_append(&exchange->reply.body, text, size))
        sm_reply_json(&exchange->reply, 0, NULL);
    free(text);
}
