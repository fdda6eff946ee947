#include "server/store/stored_jobs.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "kernels/base/text.h"
#include "server/base/accounts.h"
#include "server/base/turns.h"

enum { PART = 1 << 20 }; /* of a body, in a row of its own */

#define QUEUED "0"
#define RUNNING "1"
#define FAILED "3"
#define CANCELLED "4"
#define COLUMNS "id, state, progress, attempts, turn, size, created, expires, owner, sender, space"
#define FIND                                                                                       \
    "SELECT " COLUMNS                                                                              \
    " FROM jobs WHERE id = ?1 AND owner = ?2 AND (expires = 0 OR expires > now_ms())"
#define HELD "id = ?1 AND turn = ?2 AND state = " RUNNING
#define IF_HELD " WHERE " HELD
#define ABANDONED "?1 = 1 AND state = " RUNNING " AND is_gone(runner, lease)"
#define EXPIRED "expires BETWEEN 1 AND now_ms()"
#define UNLOCKED(condition) "id IN (SELECT id FROM jobs WHERE " condition " FOR UPDATE SKIP LOCKED)"
#define NEXT_IN_TURN " ORDER BY due, created LIMIT 1"
#define CLAIM(condition)                                                                           \
    "SELECT " COLUMNS " FROM jobs WHERE state = " QUEUED                                           \
    " AND (attempts = 0 OR ?1 = 1)" condition NEXT_IN_TURN " FOR UPDATE SKIP LOCKED"

const char *const sm_job_states[SM_JOB_STATES] = {"queued", "running", "done", "failed",
                                                  "cancelled"};

static bool take_job(sm_connection *c, sm_stored_job *job) {
    if (!sm_step(c))
        return false;
    *job = (sm_stored_job){"",
                           SM_MIN((unsigned)sm_int(c, 1), SM_JOB_CANCELLED),
                           sm_int(c, 2),
                           sm_int(c, 3),
                           sm_int(c, 4),
                           sm_long(c, 5),
                           sm_long(c, 6),
                           sm_long(c, 7),
                           .caller.weight = 1};
    snprintf(job->id, sizeof job->id, "%s", sm_text(c, 0));
    snprintf(job->caller.owner, sizeof job->caller.owner, "%s", sm_text(c, 8));
    snprintf(job->caller.sender, sizeof job->caller.sender, "%s", sm_text(c, 9));
    snprintf(job->caller.space, sizeof job->caller.space, "%s", sm_text(c, 10));
    return true;
}

static bool refuse_id(sm_error *error) {
    return error->code == SM_OK &&
           sm_fail(error, SM_NOT_FOUND,
                   "there is no such job; it may have expired (job_ttl), or belong to another key");
}

static bool find(sm_connection *c, const char *owner, const char *id, sm_stored_job *job,
                 sm_error *error) {
    const bool plain = !id[strspn(id, "0123456789abcdef")];
    return (plain &&
            take_job(sm_query(c, sm_is_writing(c) ? FIND " FOR UPDATE" : FIND, "tt", id, owner),
                     job)) ||
           refuse_id(error);
}

static void announce(sm_connection *c) {
    sm_change(c, "SELECT announce()", "");
}

static void drop_body(sm_connection *c, const char *id) {
    sm_change(c, "DELETE FROM parts WHERE job = ?1", "t", id);
}

static void write_body(sm_connection *c, const char *id, sm_bytes body, const sm_spool *source) {
    for (size_t at = 0; at < body.size; at += PART) {
        if (!sm_change(c, "INSERT INTO parts VALUES (?1, ?2, ?3)", "tib", id, (int)(at / PART),
                       (sm_bytes){body.data + at, SM_MIN(PART, body.size - at)}))
            return;
        sm_spool_forget(source);
    }
}

/* What a transaction has added. */
typedef struct {
    const sm_caller *caller;
    size_t jobs, bytes;
} growth;

typedef struct {
    size_t jobs, bytes, unended;
} holding;

static holding take_holding(sm_connection *c) {
    return sm_step(c) ? (holding){sm_long(c, 0), sm_long(c, 1), sm_long(c, 2)} : (holding){0};
}

static bool check_key_limits(const growth *g, holding own, sm_error *error) {
    const sm_caller *caller = g->caller;
    if (g->jobs && caller->max_queued && own.unended > caller->max_queued)
        return sm_fail(
            error, SM_TOO_MANY_QUEUED,
            "this key has %zu stored job%s waiting or running (max_queued); try again later",
            own.unended - 1, sm_plural((int64_t)own.unended - 1));
    return !caller->max_storage || own.bytes <= caller->max_storage ||
           sm_fail(error, SM_STORAGE_FULL,
                   "this key's stored jobs would take over %zu bytes (max_storage); DELETE those "
                   "whose results you have",
                   caller->max_storage);
}

#define TOTALS "SELECT count(*), CAST(sum(size) AS BIGINT), "

/* With the job that is being written. The sender's own are counted only where they matter. */
static void check_room(const sm_stored_jobs *s, sm_connection *c, const growth *g,
                       sm_error *error) {
    const holding all = take_holding(sm_query(c, TOTALS "0 FROM jobs", ""));
    if (all.jobs <= s->max_jobs && all.bytes <= s->max_bytes && !g->caller->max_queued &&
        !g->caller->max_storage)
        return;
    const holding own = take_holding(sm_query(
        c, TOTALS "count(*) FILTER (WHERE state <= " RUNNING ") FROM jobs WHERE sender = ?1", "t",
        g->caller->sender));
    if (error->code != SM_OK || !check_key_limits(g, own, error))
        return;
    const bool many = g->jobs && !sm_is_within(s->max_jobs, sm_reserve_for(s->max_jobs), all.jobs,
                                               own.jobs, g->jobs);
    if (many ||
        !sm_is_within(s->max_bytes, sm_reserve_for(s->max_bytes), all.bytes, own.bytes, g->bytes))
        sm_error_set(error, g->jobs ? SM_QUEUE_FULL : SM_STORAGE_FULL,
                     "the stored jobs have reached %s; DELETE those whose results you have, or try "
                     "again later",
                     many ? "max_jobs" : "max_job_storage");
}

/* Others may have filled the room while a large body was written, so such writers look again, one
 * at a time. Small ones are spared the wait, and can overstep the shared limits by a part each. */
static void confirm_room(const sm_stored_jobs *s, sm_connection *c, const growth *g, size_t size,
                         sm_error *error) {
    if (size <= PART && !g->caller->max_storage && !g->caller->max_queued)
        return;
    sm_change(c, "SELECT take_turn()", "");
    check_room(s, c, g, error);
}

/* If damage hides the job that is next, no later one would ever run. */
static void check_queue(const sm_stored_jobs *s, sm_connection *c) {
    if (sm_database_is_damaged(s->database))
        sm_change(c, "SELECT head FROM jobs WHERE state = " QUEUED NEXT_IN_TURN, "");
}

#define LAST_PAID(condition) "coalesce((SELECT max(paid) FROM jobs WHERE " condition "), 0)"
#define FIRST_DUE "(SELECT min(due) FROM jobs WHERE state = " QUEUED ")"
#define ALL_RUNNING LAST_PAID("state = " RUNNING)
#define OWN_QUEUED LAST_PAID("sender = ?1 AND state = " QUEUED)
#define OWN_RUNNING LAST_PAID("sender = ?1 AND state = " RUNNING)

/* When a sender's next job is due. With none queued, all debts are forgiven. */
static int64_t next_due(sm_connection *c, const char *sender) {
    sm_query(c, "SELECT coalesce(" FIRST_DUE ", " ALL_RUNNING "), " OWN_QUEUED ", " OWN_RUNNING,
             "t", sender);
    int64_t due = 0;
    if (sm_step(c))
        for (int i = 0; i < 3; i++)
            due = SM_MAX(due, sm_long(c, i));
    return due;
}

/* Costs are stored in microseconds of one core, so that their sums stay far from overflowing. */
static void insert(sm_connection *c, const char *id, const sm_caller *caller, double cost,
                   size_t size, sm_bytes head) {
    const int64_t due = next_due(c, caller->sender);
    const int64_t paid = due + 1 + (int64_t)SM_MIN(sm_charge_for(caller, cost) / 1e3, 1e12);
    sm_change(c,
              "INSERT INTO jobs (id, owner, sender, space, due, paid, created, size, head) "
              "VALUES (?1, ?2, ?3, ?4, ?5, ?6, now_ms(), ?7, ?8)",
              "ttttlllb", id, caller->owner, caller->sender, caller->space, due, paid,
              (int64_t)size, head);
}

bool sm_stored_jobs_add(const sm_stored_jobs *s, const sm_caller *caller, double cost,
                        sm_bytes head, const sm_spool *body, sm_stored_job *job, sm_error *error) {
    uint8_t bits[SM_JOB_ID / 2];
    char id[SM_JOB_ID + 1];
    const size_t size = head.size + body->size;
    const growth added = {caller, 1, size};
    if (size > s->max_bytes)
        return sm_fail(error, SM_BODY_TOO_LARGE,
                       "the request is larger than the %zu bytes that jobs may take "
                       "(max_job_storage); send it without Prefer",
                       s->max_bytes);
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return sm_fail(error, SM_INTERNAL, "the system gives no random numbers");
    sm_spell_hex(id, (sm_bytes){bits, sizeof bits});
    sm_connection *c = sm_begin(s->database, true, error);
    check_queue(s, c);
    insert(c, id, caller, cost, size, head);
    check_room(s, c, &added, error);
    write_body(c, id, sm_spool_bytes(body), body);
    confirm_room(s, c, &added, size, error);
    find(c, caller->owner, id, job, error);
    announce(c);
    return sm_finish(c);
}

bool sm_stored_jobs_find(const sm_stored_jobs *s, const char *owner, const char *id,
                         sm_stored_job *job, sm_error *error) {
    sm_connection *c = sm_begin(s->database, false, error);
    find(c, owner, id, job, error);
    return sm_finish(c);
}

bool sm_stored_jobs_read(const sm_stored_jobs *s, const sm_stored_job *job, sm_buffer *head,
                         sm_spool *body, sm_error *error) {
    sm_connection *c = sm_begin(s->database, false, error);
    if (!sm_step(sm_query(c, "SELECT head FROM jobs WHERE id = ?1 AND state = ?2", "ti", job->id,
                          job->state)))
        refuse_id(error);
    else if (!sm_buffer_append(head, sm_blob(c, 0).data, sm_blob(c, 0).size) ||
             (!body->folder && !sm_buffer_reserve(&body->memory, job->size)))
        (void)sm_fail_memory(error);
    sm_query(c, "SELECT bytes FROM parts WHERE job = ?1 ORDER BY number", "t", job->id);
    while (sm_step(c))
        sm_spool_append(body, sm_blob(c, 0).data, sm_blob(c, 0).size, error);
    if (head->size == 0 || head->size + body->size != job->size)
        sm_report_damage(c, "a job is not whole");
    return sm_finish(c) && sm_spool_seal(body, error);
}

/* Removes expired jobs, and the bodies of cancelled ones. */
static bool sweep_some(void *database, int most, sm_error *error) {
    sm_connection *c = sm_begin(database, true, error);
    const bool more =
        sm_change(
            c,
            "DELETE FROM parts WHERE (job, number) IN (SELECT job, number FROM jobs JOIN parts "
            "ON job = id WHERE state = " CANCELLED " OR " EXPIRED
            " LIMIT ?1 FOR UPDATE SKIP LOCKED)",
            "i", most) ||
        sm_change(c, "DELETE FROM jobs WHERE " UNLOCKED(EXPIRED " LIMIT ?1"), "i", most);
    return sm_finish(c) && more;
}

static bool sweep(const sm_stored_jobs *s, sm_error *error) {
    return sm_delete_in_steps(sweep_some, s->database, error);
}

/* Unless it is `thorough`, this leaves the bulk for `sweep`. */
static bool cancel(const sm_stored_jobs *s, const char *owner, const char *id, bool thorough,
                   sm_stored_job *job, sm_error *error) {
    sm_connection *c = sm_begin(s->database, true, error);
    if (find(c, owner, id, job, error) && job->state > SM_JOB_RUNNING) {
        sm_change(c,
                  thorough ? "DELETE FROM jobs WHERE id = ?1"
                           : "UPDATE jobs SET expires = 1 WHERE id = ?1",
                  "t", id);
    } else {
        sm_change(c,
                  "UPDATE jobs SET state = " CANCELLED
                  ", expires = now_ms() + ?2, size = 0, head = '' WHERE id = ?1",
                  "tl", id, s->ttl);
        if (thorough)
            drop_body(c, id);
        announce(c);
    }
    return sm_finish(c);
}

bool sm_stored_jobs_cancel(const sm_stored_jobs *s, const char *owner, const char *id,
                           sm_stored_job *job, sm_error *error) {
    return cancel(s, owner, id, true, job, error) ||
           (error->code == SM_STORAGE_FULL && cancel(s, owner, id, false, job, error) &&
            sweep(s, error));
}

bool sm_stored_jobs_owners(const sm_stored_jobs *s, sm_buffer *owners, sm_error *error) {
    sm_connection *c = sm_begin(s->database, false, error);
    sm_query(c, "SELECT owner, count(*) FROM jobs WHERE owner <> '' GROUP BY owner", "");
    while (sm_step(c)) {
        sm_job_owner owner = {.jobs = sm_int(c, 1)};
        snprintf(owner.name, sizeof owner.name, "%s", sm_text(c, 0));
        if (!sm_buffer_append(owners, &owner, sizeof owner))
            (void)sm_fail_memory(error);
    }
    return sm_finish(c);
}

typedef struct {
    sm_database *database;
    const char *owner;
} eviction;

static bool expire_some(void *context, int most, sm_error *error) {
    const eviction *e = context;
    sm_connection *c = sm_begin(e->database, true, error);
    const bool more =
        sm_change(c,
                  "UPDATE jobs SET state = " CANCELLED
                  ", expires = 1 WHERE " UNLOCKED("owner = ?1 AND expires <> 1 LIMIT ?2"),
                  "ti", e->owner, most);
    return sm_finish(c) && more;
}

bool sm_stored_jobs_evict(const sm_stored_jobs *s, const char *owner, sm_error *error) {
    return sm_delete_in_steps(expire_some, &(eviction){s->database, owner}, error) &&
           sweep(s, error);
}

bool sm_stored_jobs_claim(const sm_stored_jobs *s, sm_job_filter filter, sm_stored_job *job,
                          sm_error *error) {
    sm_connection *c = sm_begin(s->database, true, error);
    const bool found = take_job(
        sm_query(
            c,
            filter.idle_senders
                ? CLAIM(" AND sender NOT IN (SELECT sender FROM jobs WHERE state = " RUNNING ")")
                : CLAIM(""),
            "i", filter.suspects),
        job);
    if (found) {
        job->state = SM_JOB_RUNNING;
        sm_change(
            c,
            "UPDATE jobs SET state = " RUNNING
            ", attempts = ?2, turn = ?3, runner = runner_id(), lease = now_ms() + ?4 WHERE id = ?1",
            "tiil", job->id, ++job->attempts, ++job->turn, s->lease);
    }
    return sm_finish(c) && found;
}

/* A locked row is being ended or cancelled, and cannot be taken over. To wait for it would let the
 * leases of the caller's other jobs run out. */
bool sm_stored_jobs_renew(const sm_stored_jobs *s, const sm_stored_job *job, sm_error *error) {
    sm_connection *c = sm_begin(s->database, true, error);
    if (!sm_change(c, "UPDATE jobs SET progress = ?3, lease = now_ms() + ?4 WHERE " UNLOCKED(HELD),
                   "tiil", job->id, job->turn, job->progress, s->lease) &&
        !sm_step(sm_query(c, "SELECT 1 FROM jobs" IF_HELD, "ti", job->id, job->turn)))
        refuse_id(error);
    return sm_finish(c);
}

bool sm_stored_jobs_hand_back(const sm_stored_jobs *s, const sm_stored_job *job, sm_error *error) {
    sm_connection *c = sm_begin(s->database, true, error);
    if (!sm_change(
            c, "UPDATE jobs SET state = " QUEUED ", progress = 0, attempts = attempts - 1" IF_HELD,
            "ti", job->id, job->turn))
        refuse_id(error);
    announce(c);
    return sm_finish(c);
}

bool sm_stored_jobs_end(const sm_stored_jobs *s, const sm_stored_job *job, sm_job_state state,
                        sm_bytes head, sm_bytes body, sm_error *error) {
    sm_connection *c = sm_begin(s->database, true, error);
    if (!sm_change(c,
                   "UPDATE jobs SET state = ?3, progress = ?4, expires = now_ms() + ?5, size = ?6, "
                   "head = ?7" IF_HELD,
                   "tiiillb", job->id, job->turn, state,
                   state == SM_JOB_DONE ? 1000 : job->progress, s->ttl,
                   (int64_t)(head.size + body.size), head))
        refuse_id(error);
    const bool grows = state == SM_JOB_DONE && head.size + body.size > job->size;
    const growth more = {&job->caller, 0, head.size + body.size - job->size};
    if (grows)
        check_room(s, c, &more, error);
    drop_body(c, job->id);
    write_body(c, job->id, body, NULL);
    if (grows)
        confirm_room(s, c, &more, body.size, error);
    return sm_finish(c);
}

bool sm_stored_jobs_write_off(const sm_stored_jobs *s, const sm_stored_job *job, sm_error *error) {
    sm_connection *c = sm_begin(s->database, true, error);
    sm_change(c,
              "UPDATE jobs SET state = " FAILED
              ", expires = now_ms() + ?3, size = 0, head = ''" IF_HELD,
              "til", job->id, job->turn, s->ttl);
    return sm_finish(c);
}

/* Mostly there is nothing to do, which a reader can see. Leases that ran out while the database was
 * away say nothing about their runners. Locked rows are left, so that one replica that hangs cannot
 * hold up the others. */
bool sm_stored_jobs_tidy(const sm_stored_jobs *s, int counts[SM_JOB_STATES], sm_error *error) {
    sm_connection *c = sm_begin(s->database, false, error);
    memset(counts, 0, SM_JOB_STATES * sizeof *counts);
    sm_query(c, "SELECT state, count(*) FROM jobs GROUP BY state", "");
    while (sm_step(c))
        counts[SM_MIN((unsigned)sm_int(c, 0), SM_JOB_CANCELLED)] = sm_int(c, 1);
    const bool steady = sm_database_is_steady(s->database);
    const bool untidy = sm_step(sm_query(
        c, "SELECT 1 FROM jobs WHERE (" ABANDONED ") OR " EXPIRED " LIMIT 1", "i", steady));
    if (!sm_finish(c) || !untidy)
        return error->code == SM_OK;
    c = sm_begin(s->database, true, error);
    if (sm_change(c, "UPDATE jobs SET state = " QUEUED ", progress = 0 WHERE " UNLOCKED(ABANDONED),
                  "i", steady)) {
        counts[SM_JOB_QUEUED]++;
        announce(c);
    }
    return sm_finish(c) && sweep(s, error);
}
