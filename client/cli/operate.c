/* Runs a plan. Workers, each with a connection of its own, take the images in turn. A file is
 * written by the worker that fetched it; what goes to stdout waits for those before it, so that the
 * order is that of the command line. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/commands.h"
#include "client/cli/delivery.h"
#include "client/cli/folder.h"
#include "client/cli/meter.h"
#include "client/cli/outputs.h"
#include "client/cli/plan.h"
#include "client/cli/signals.h"
#include "client/cli/terminal.h"
#include "client/cli/workers.h"

typedef struct {
    smalti_reply *reply;
    char *job;  /* the id of one that is yet to be discarded or left, or NULL */
    bool saved; /* it has been written to its files */
} answer;

typedef struct {
    const session *session;
    const plan *plan;
    pthread_mutex_t lock; /* for all below */
    answer *held;         /* by image, until their turn on stdout */
    list spent;           /* delivered jobs, to be discarded once the lock is released */
    size_t taken, finished, printed, failed;
    bool differs, hopeless, warned;
} batch;

typedef struct {
    batch *batch;
    smalti_client *client;
} worker;

static const char *label_of(const plan *p, size_t image) {
    return p->each ? p->images.items[image].name : NULL;
}

/* The server begins with an input's name when it cannot decode that. */
static bool blames_shared_input(const plan *p, const smalti_reply *reply) {
    const char *error = smalti_reply_error(reply);
    bool blames = false;
    for (size_t i = 0; error && !blames && i < p->fields.count; i++) {
        char *start = text_of("`%s`: ", p->fields.items[i].name);
        blames = strncmp(error, start, strlen(start)) == 0;
        free(start);
    }
    return blames;
}

/* Whether the other images would fail alike. An image's own faults are 413, 415 or 422. */
static bool is_hopeless(const plan *p, const smalti_reply *reply) {
    const char *code = smalti_reply_code(reply);
    const int status = smalti_reply_status(reply);
    return (status >= 400 && status <= 404) || same(code, "cannot_connect") ||
           same(code, "tls_failed") || blames_shared_input(p, reply);
}

/* An operation may say itself whether it `passed`. A reply that lacks the member must not pass for
 * one without a difference. */
static outcome judge(const batch *b, smalti_reply *reply) {
    const char *member = b->session->options.given[EXIT_CODE];
    if (!member)
        return !b->plan->steps && same(smalti_reply_value(reply, "result.passed"), "false")
                   ? DIFFERENT
                   : SUCCESS;
    const char *value = smalti_reply_value(reply, b->plan->tested);
    if (!value)
        return outcome_of(fail("the result has no value for `%s`", member));
    return strtod(value, NULL) != 0 ? DIFFERENT : SUCCESS;
}

/* Returns where an image's one result goes, as a value of -o. */
static const char *output_of(const batch *b, size_t image) {
    const plan *p = b->plan;
    const char *output =
        p->paths.count > 0 ? p->paths.items[image].value : b->session->options.given[OUTPUT];
    return output ? output : "-";
}

static bool save_result(const batch *b, size_t image, smalti_reply *reply) {
    const plan *p = b->plan;
    const size_t count = json_array_size(p->outputs);
    if (p->unpacks)
        return deliver_outputs(reply, &p->paths.items[image * count], count, label_of(p, image));
    return !is_stdout(output_of(b, image)) &&
           deliver(reply, output_of(b, image), label_of(p, image));
}

static bool print_result(const batch *b, answer got, const char *label) {
    smalti_reply *reply = got.reply;
    if (b->plan->unpacks)
        return got.saved && deliver_json(reply, label);
    if (b->plan->silent)
        return succeeded(reply, label);
    if (!b->plan->submit)
        return deliver(reply, NULL, label);
    if (!succeeded(reply, label))
        return false;
    say(stdout, "%s%s%s", smalti_reply_value(reply, "id"), label ? "  " : "", label ? label : "");
    return true;
}

static void leave(const batch *b, size_t image, const char *job) {
    char *prefix = prefix_of(b->plan, image);
    if (b->plan->unpacks)
        leave_outputs(b->session, job, prefix);
    else
        leave_job(b->session, job, output_of(b, image));
    free(prefix);
}

/* These two are called with the lock held, and take the answer. Every request has the same unused
 * files, so one warning serves. */
static void record(batch *b, size_t image, answer got, bool delivered) {
    b->warned = b->warned || b->session->options.given[QUIET] || warn_of_unused(got.reply);
    const outcome result = delivered ? judge(b, got.reply) : TROUBLE;
    b->failed += result == TROUBLE;
    b->differs |= result == DIFFERENT;
    if (got.job && delivered)
        list_add(&b->spent, got.job, "");
    else if (got.job)
        leave(b, image, got.job);
    smalti_reply_free(got.reply);
    free(got.job);
}

static void print_in_turn(batch *b, size_t image, answer got) {
    b->held[image] = got;
    for (; b->printed < b->taken && (got = b->held[b->printed]).reply; b->printed++)
        record(b, b->printed, got, print_result(b, got, label_of(b->plan, b->printed)));
    b->hopeless |= ferror(stdout) != 0;
}

static answer fetch(const worker *w, size_t image) {
    smalti_request *request = request_for(w->batch->plan, image);
    answer got = {0};
    if (w->batch->plan->submit) {
        got.reply = need(smalti_job_submit(w->client, request));
        smalti_request_free(request);
    } else {
        got.reply = need(session_run(w->batch->session, w->client, request, &got.job));
    }
    return got;
}

static void process(const worker *w, size_t image) {
    batch *b = w->batch;
    const plan *p = b->plan;
    const bool prints =
        p->unpacks ? b->session->options.given[JSON] != NULL : is_stdout(output_of(b, image));
    answer got = fetch(w, image);
    got.saved = save_result(b, image, got.reply);
    pthread_mutex_lock(&b->lock);
    b->hopeless |= is_hopeless(p, got.reply);
    if (prints)
        print_in_turn(b, image, got);
    else
        record(b, image, got, got.saved);
    meter_count(++b->finished, p->images.count, 0);
    list spent = b->spent;
    b->spent = (list){0};
    pthread_mutex_unlock(&b->lock);
    for (size_t i = 0; i < spent.count; i++)
        discard_job(b->session, w->client, spent.items[i].name);
    list_clear(&spent);
}

static bool take(batch *b, size_t *image) {
    pthread_mutex_lock(&b->lock);
    const bool more = b->taken < b->plan->images.count && !b->hopeless && !interrupted();
    *image = b->taken;
    b->taken += more;
    pthread_mutex_unlock(&b->lock);
    return more;
}

static void work(void *context, smalti_client *client) {
    const worker w = {context, client};
    for (size_t image; take(w.batch, &image);)
        process(&w, image);
}

static outcome run_plan(const session *s, const plan *p) {
    const size_t count = p->images.count;
    batch b = {.session = s,
               .plan = p,
               .lock = PTHREAD_MUTEX_INITIALIZER,
               .held = need(calloc(count, sizeof(answer)))};
    meter_count(0, count, 0);
    run_workers(s, count, work, &b);
    free(b.held);
    if (b.taken < count && !interrupted())
        complain("stopped, with %zu of the %zu files not tried", count - b.taken, count);
    else if (b.failed > 0 && count > 1 && !interrupted())
        complain("%zu of the %zu files failed", b.failed, count);
    return b.failed > 0 || b.taken < count ? TROUBLE : b.differs ? DIFFERENT : SUCCESS;
}

outcome operate(session *s, const char *name, words line, bool submit) {
    const unsigned always = WITH(JSON) | WITH(EACH) | WITH(PARALLEL);
    const unsigned at_once = WITH(OUTPUT) | WITH(OUTPUT_DIR) | WITH(EXIT_CODE) | WITH(AS_JOB);
    plan p = {.submit = submit};
    const bool ok = allow_options(&s->options, submit ? always : always | at_once,
                                  submit ? "job submit" : name) &&
                    make_plan(s, name, line, &p);
    const outcome result = ok ? run_plan(s, &p) : TROUBLE;
    clear_plan(&p);
    return result;
}
