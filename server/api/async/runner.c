#include "server/api/async/runner.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "kernels/base/text.h"
#include "server/api/async/message.h"
#include "server/api/common/request_log.h"
#include "server/base/log.h"
#include "server/http/router.h"

enum { MOST_SLOTS = 16, MOST_ATTEMPTS = 2 };
enum { SPARE_SLOTS = 2 };         /* for senders who have no job running */
enum { SURVEY = 1000 };           /* milliseconds between looks at what the namespaces store */
enum { AUDIT = 60000 };           /* milliseconds between looks for revoked keys' jobs */
enum { BEAT = 250, PAUSE = 250 }; /* milliseconds between renewals, and before trying again */

/* Where one job runs. Only the dispatcher fills it, and only while it isn't taken. */
typedef struct {
    sm_runner *runner;
    atomic_bool taken;
    sm_stored_job job;
    sm_cancel_token cancel;
    double renewed;
    sm_task task;
    bool answered; /* under the runner's lock */
} slot;

struct sm_runner {
    sm_api *api;
    sm_thread_pool *pool;
    pthread_t dispatcher;
    int bell;
    atomic_bool started, closing;
    atomic_int counts[SM_JOB_STATES];
    double tidied, audited, surveyed;
    int keys_edition; /* at that audit */
    pthread_mutex_t lock;
    pthread_cond_t answered;
    int slot_count; /* with the spare ones, which come last */
    slot slots[MOST_SLOTS + SPARE_SLOTS];
};

/* One job */

static void on_resumed(void *context) {
    slot *s = context;
    pthread_mutex_lock(&s->runner->lock);
    s->answered = true;
    pthread_cond_broadcast(&s->runner->answered);
    pthread_mutex_unlock(&s->runner->lock);
}

static void replay(slot *s, sm_exchange *exchange) {
    sm_runner *r = s->runner;
    const sm_route *route = sm_find_route(exchange);
    exchange->suspended = s->answered = false;
    if (route)
        route->handler(exchange);
    pthread_mutex_lock(&r->lock);
    while (exchange->suspended && !s->answered)
        pthread_cond_wait(&r->answered, &r->lock);
    pthread_mutex_unlock(&r->lock);
}

static void attempt(slot *s, sm_exchange *exchange) {
    const sm_api *api = s->runner->api;
    sm_buffer head = {0};
    sm_error error = {SM_CRASHED, "the daemon stopped twice while it ran this job, which may be "
                                  "the cause; try a smaller task"};
    exchange->body.folder = api->settings->spool_dir;
    if (s->job.attempts <= MOST_ATTEMPTS && sm_cancel_check(&s->cancel, &error) &&
        sm_stored_jobs_read(api->jobs, &s->job, &head, &exchange->body, &error)) {
        sm_unpack_request(exchange, sm_buffer_bytes(&head));
        replay(s, exchange);
    } else {
        sm_reply_problem(&exchange->reply, &error);
    }
    sm_spool_clear(&exchange->body);
    sm_buffer_free(&head);
}

/* A job that stays unended here is taken to have been interrupted, so this goes on trying. */
static void end(slot *s, sm_reply *reply) {
    const sm_api *api = s->runner->api;
    sm_stored_job job = s->job;
    job.progress = sm_progress(&s->cancel);
    for (sm_error error;; usleep(1000 * PAUSE)) {
        sm_buffer head = {0};
        const bool ok =
            sm_pack_reply(reply, &head)
                ? sm_stored_jobs_end(api->jobs, &job, reply->problem ? SM_JOB_FAILED : SM_JOB_DONE,
                                     sm_buffer_bytes(&head), sm_buffer_bytes(&reply->body), &error)
                : sm_fail_memory(&error);
        sm_buffer_free(&head);
        if (ok && api->settings->log_requests)
            sm_record_job(&job, reply);
        if (ok || error.code == SM_NOT_FOUND || api->service->draining)
            return;
        if (error.code == SM_STORAGE_DAMAGED &&
            (sm_stored_jobs_write_off(api->jobs, &job, &error) || error.code == SM_STORAGE_DAMAGED))
            return;
        if (error.code == SM_STORAGE_FULL) {
            sm_reply_clear(reply);
            sm_reply_problem(reply, &error);
        }
    }
}

/* A job stays in the namespace that it was sent to, and has the weight and the quota that its key
 * has now. */
static void open_account(sm_service *service, sm_caller *caller) {
    sm_caller listed;
    if (service->keys && sm_keys_describe(service->keys, caller->owner, &listed)) {
        caller->weight = listed.weight;
        caller->max_storage = listed.max_storage;
    }
    caller->is_stored_job = true;
    caller->account = sm_account_open(&service->accounts, caller->sender);
}

/* What a client would be told to try again is tried again, until the job's time is up. After a
 * device's fault the job is left as it is, so that this attempt counts against it. */
static void run(void *context, int worker) {
    (void)worker;
    slot *s = context;
    sm_api *api = s->runner->api;
    sm_exchange exchange = {.service = api->service,
                            .api = api,
                            .caller = s->job.caller,
                            .cancel = &s->cancel,
                            .resumed = on_resumed,
                            .context = s};
    sm_error ignored;
    for (attempt(s, &exchange);
         exchange.reply.status == 503 && exchange.reply.problem != SM_DEVICE_FAULT &&
         !api->service->draining;
         attempt(s, &exchange)) {
        sm_exchange_clear(&exchange);
        usleep(1000 * PAUSE);
    }
    if (exchange.reply.status != 503)
        end(s, &exchange.reply);
    else if (exchange.reply.problem != SM_DEVICE_FAULT)
        sm_stored_jobs_hand_back(api->jobs, &s->job, &ignored);
    sm_exchange_clear(&exchange);
    sm_account_close(&api->service->accounts, s->job.caller.account);
    s->taken = false;
    sm_runner_wake(s->runner);
}

/* The dispatcher */

static void renew(sm_runner *r, slot *s) {
    sm_stored_job job = s->job;
    sm_error error;
    job.progress = SM_MIN(sm_progress(&s->cancel), 999);
    if (!sm_stored_jobs_renew(r->api->jobs, &job, &error) && error.code == SM_NOT_FOUND)
        sm_cancel_now(&s->cancel, SM_CANCELLED);
    s->renewed = sm_now();
}

static bool has_suspect(const sm_runner *r) {
    for (const slot *s = r->slots; s < r->slots + r->slot_count; s++)
        if (s->taken && s->job.attempts > 1)
            return true;
    return false;
}

/* The slot is taken first, so that draining cannot overlook a claim that is under way. */
static bool claim(sm_runner *r, slot *s, bool spare) {
    const sm_api *api = r->api;
    const sm_job_filter filter = {!has_suspect(r), spare};
    sm_error error;
    s->taken = true;
    if (api->service->leaving ||
        (spare ? sm_scheduler_has_failed(api->scheduler)
               : !sm_scheduler_is_at_ease(api->scheduler)) ||
        !sm_stored_jobs_claim(api->jobs, filter, &s->job, &error)) {
        s->taken = false;
        return false;
    }
    open_account(api->service, &s->job.caller);
    sm_cancel_after(&s->cancel, (double)api->settings->job_timeout, "job_timeout");
    s->renewed = sm_now();
    s->task = (sm_task){.run = run, .context = s};
    sm_thread_pool_post(r->pool, &s->task);
    return true;
}

/* Returns how many jobs may be queued. Damage to some need not stop the others. */
static int tidy(sm_runner *r) {
    int counts[SM_JOB_STATES];
    sm_error error;
    const bool works = sm_stored_jobs_tidy(r->api->jobs, counts, &error);
    const bool damaged = !works && error.code == SM_STORAGE_DAMAGED;
    if (!works && !damaged && r->counts[0] >= 0)
        sm_log("no stored job can run for now: %s", error.detail);
    for (int i = 0; i < SM_JOB_STATES; i++)
        r->counts[i] = works ? counts[i] : -1;
    r->tidied = sm_now();
    return works ? counts[SM_JOB_QUEUED] : damaged ? r->slot_count : 0;
}

/* A key that is merely missing keeps its jobs: another replica may know it, or the file be wrong.
 */
static void audit_owner(const sm_api *api, const sm_job_owner *owner, bool keys_are_new) {
    sm_error error;
    const sm_key_standing standing = sm_keys_standing(api->service->keys, owner->name);
    if (standing == SM_KEY_REVOKED && sm_stored_jobs_evict(api->jobs, owner->name, &error))
        sm_log("deleted %d stored job%s of the revoked key %.8s", owner->jobs,
               sm_plural(owner->jobs), owner->name);
    if (standing == SM_KEY_UNKNOWN && keys_are_new)
        sm_log("a key that is not listed has %d stored job%s; to delete its jobs, add the line "
               "`%.8s revoked` to api_keys_file",
               owner->jobs, sm_plural(owner->jobs), owner->name);
}

static void audit(sm_runner *r) {
    const int edition = sm_keys_edition(r->api->service->keys);
    const bool keys_are_new = edition != r->keys_edition;
    sm_buffer list = {0};
    sm_error error;
    if ((keys_are_new || sm_now() > r->audited + AUDIT) &&
        sm_stored_jobs_owners(r->api->jobs, &list, &error)) {
        for (size_t i = 0; i < list.size / sizeof(sm_job_owner); i++)
            audit_owner(r->api, (const sm_job_owner *)list.data + i, keys_are_new);
        r->keys_edition = edition;
        r->audited = sm_now();
    }
    sm_buffer_free(&list);
}

static void survey(sm_runner *r) {
    if (sm_now() < r->surveyed + SURVEY)
        return;
    sm_spaces_survey(&r->api->spaces, r->api->whole_store);
    r->surveyed = sm_now();
}

/* Claims up to `most` jobs for the usual slots or the spare ones. Returns how many it did not. */
static int fill(sm_runner *r, bool spare, int most) {
    const int usual = r->slot_count - SPARE_SLOTS;
    for (int i = spare ? usual : 0; most > 0 && i < (spare ? r->slot_count : usual); i++) {
        if (r->slots[i].taken)
            continue;
        if (!claim(r, &r->slots[i], spare))
            break;
        most--;
    }
    return most;
}

/* Each new job wakes every replica, and tidying counts all jobs. So between beats the dispatcher
 * only claims, until that fails. The search for an idle sender's job may pass all the others, and
 * waits for a beat too, unless nothing else could start. */
static void do_rounds(sm_runner *r) {
    for (slot *s = r->slots; s < r->slots + r->slot_count; s++)
        if (s->taken && sm_now() > s->renewed + BEAT)
            renew(r, s);
    if (r->api->service->keys && r->counts[0] >= 0) {
        audit(r);
        survey(r);
    }
    const bool beats = sm_now() >= r->tidied + BEAT || r->counts[0] < 0;
    const int queued = beats ? tidy(r) : r->slot_count;
    if (fill(r, false, queued) > 0 && (beats || !sm_scheduler_is_at_ease(r->api->scheduler)))
        fill(r, true, SPARE_SLOTS);
}

static void *dispatcher(void *context) {
    sm_runner *r = context;
    for (eventfd_t rings; !r->closing; eventfd_read(r->bell, &rings)) {
        if (r->started)
            do_rounds(r);
        sm_database_wait(r->api->jobs->database, r->bell, sm_runner_is_idle(r) ? 4 * BEAT : BEAT);
    }
    return NULL;
}

static int slots_for(const sm_api *api) {
    const int lanes = sm_scheduler_lanes(api->scheduler);
    return SM_CLAMP(SM_MIN(lanes, (int)api->settings->max_queue / 2), 1, MOST_SLOTS);
}

static void free_runner(sm_runner *r) {
    sm_thread_pool_close(r->pool);
    if (r->bell >= 0)
        close(r->bell);
    free(r);
}

bool sm_runner_open(sm_api *api, sm_error *error) {
    sm_runner *r = malloc(sizeof *r);
    sm_error_set(error, SM_OUT_OF_MEMORY, "cannot start the threads for stored jobs");
    if (!r)
        return false;
    *r = (sm_runner){api, .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                     .lock = PTHREAD_MUTEX_INITIALIZER, .answered = PTHREAD_COND_INITIALIZER,
                     .slot_count = slots_for(api) + SPARE_SLOTS};
    api->runner = r;
    for (int i = 0; i < r->slot_count; i++)
        r->slots[i].runner = r;
    r->pool = sm_thread_pool_open("job", r->slot_count, (sm_thread_pool_hooks){0}, error);
    if (r->bell < 0 || !r->pool || pthread_create(&r->dispatcher, NULL, dispatcher, r) != 0) {
        free_runner(r);
        api->runner = NULL;
        return false;
    }
    pthread_setname_np(r->dispatcher, "dispatcher");
    return true;
}

void sm_runner_start(sm_runner *r) {
    r->started = true;
    sm_runner_wake(r);
}

void sm_runner_close(sm_runner *r) {
    if (!r)
        return;
    r->closing = true;
    sm_runner_wake(r);
    pthread_join(r->dispatcher, NULL);
    free_runner(r);
}

void sm_runner_wake(sm_runner *r) {
    eventfd_write(r->bell, 1);
}

bool sm_runner_is_idle(const sm_runner *r) {
    for (int i = 0; i < r->slot_count; i++)
        if (r->slots[i].taken)
            return false;
    return true;
}

void sm_runner_stop_work(sm_runner *r) {
    for (int i = 0; i < r->slot_count; i++)
        sm_cancel_now(&r->slots[i].cancel, SM_NOT_READY);
}

int sm_runner_count(const sm_runner *r, sm_job_state state) {
    return r->counts[state];
}
