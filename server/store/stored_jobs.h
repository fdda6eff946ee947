/* Asynchronous jobs in a database, which several daemons may share.
 *
 *     queued -> running -> done or failed        either of the first two -> cancelled
 *            <- if its runner dies or hands it back
 *
 * Senders take turns as in turns.h, with the clock and their debts read from the jobs that have not
 * ended, so the order holds across daemons.
 *
 * A job has one message, a head and a body that mean nothing here: first its request, and in the
 * end its reply. Each call changes a job whole or not at all, blocks, and is thread-safe. A job
 * that is missing, has expired or has another owner is SM_NOT_FOUND. */
#pragma once

#include "server/base/caller.h"
#include "server/base/spool.h"
#include "server/store/sql.h"

/* These numbers are stored. */
typedef enum {
    SM_JOB_QUEUED,
    SM_JOB_RUNNING,
    SM_JOB_DONE,
    SM_JOB_FAILED,
    SM_JOB_CANCELLED,
    SM_JOB_STATES
} sm_job_state;

extern const char *const sm_job_states[SM_JOB_STATES];

enum { SM_JOB_ID = 32 }; /* hexadecimal digits */

typedef struct {
    char id[SM_JOB_ID + 1];
    sm_job_state state;
    int progress;             /* in thousandths */
    int attempts;             /* runs that have begun and were not handed back */
    int turn;                 /* of claims; only the latest may change the job */
    size_t size;              /* of its message */
    int64_t created, expires; /* by the database's clock, in ms; the second is 0 until it ends */
    sm_caller caller;         /* of which `owner`, `sender` and `space` are stored */
} sm_stored_job;

typedef struct {
    sm_database *database;
    size_t max_jobs, max_bytes;
    int64_t ttl, lease; /* milliseconds */
} sm_stored_jobs;

/* Makes up an id that cannot be guessed. `cost` is as a turn's. */
bool sm_stored_jobs_add(const sm_stored_jobs *s, const sm_caller *caller, double cost,
                        sm_bytes head, const sm_spool *body, sm_stored_job *job, sm_error *error);
bool sm_stored_jobs_find(const sm_stored_jobs *s, const char *owner, const char *id,
                         sm_stored_job *job, sm_error *error);

/* The message of a job that is still in the state that it was found in. The caller frees both. */
bool sm_stored_jobs_read(const sm_stored_jobs *s, const sm_stored_job *job, sm_buffer *head,
                         sm_spool *body, sm_error *error);

/* Cancels a job that has not ended, and removes one that has. `job` is as it was before. */
bool sm_stored_jobs_cancel(const sm_stored_jobs *s, const char *owner, const char *id,
                           sm_stored_job *job, sm_error *error);

typedef struct {
    char name[65];
    int jobs;
} sm_job_owner;

/* Appends an sm_job_owner for each that has a name. */
bool sm_stored_jobs_owners(const sm_stored_jobs *s, sm_buffer *owners, sm_error *error);

/* Removes an owner's jobs in any state, but for those that are being changed just now. */
bool sm_stored_jobs_evict(const sm_stored_jobs *s, const char *owner, sm_error *error);

/* Which queued jobs a claim may take. */
typedef struct {
    bool suspects;     /* also those whose runner has died before */
    bool idle_senders; /* only those whose sender has none running */
} sm_job_filter;

/* Takes the job whose turn is next; false with no error if there is none. */
bool sm_stored_jobs_claim(const sm_stored_jobs *s, sm_job_filter filter, sm_stored_job *job,
                          sm_error *error);

/* For a claimed job. These are SM_NOT_FOUND once it is cancelled or has gone to another runner. */
bool sm_stored_jobs_renew(const sm_stored_jobs *s, const sm_stored_job *job, sm_error *error);
bool sm_stored_jobs_hand_back(const sm_stored_jobs *s, const sm_stored_job *job, sm_error *error);
bool sm_stored_jobs_end(const sm_stored_jobs *s, const sm_stored_job *job, sm_job_state state,
                        sm_bytes head, sm_bytes body, sm_error *error);

/* Fails a claimed job that damage keeps from being ended. To read its message is then an error. */
bool sm_stored_jobs_write_off(const sm_stored_jobs *s, const sm_stored_job *job, sm_error *error);

/* Queues dead runners' jobs again, removes expired ones, and counts those in each state. */
bool sm_stored_jobs_tidy(const sm_stored_jobs *s, int counts[SM_JOB_STATES], sm_error *error);
