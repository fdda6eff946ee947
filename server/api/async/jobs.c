#include "server/api/async/jobs.h"

#include "kernels/base/text.h"
#include "server/api/async/message.h"
#include "server/api/async/runner.h"
#include "server/api/common/params.h"
#include "server/api/common/store_task.h"

static json_t *json_of_job(const sm_stored_job *job) {
    return json_pack("{sssssfssss?}", "id", job->id, "state", sm_job_states[job->state], "progress",
                     job->progress / 1e3, "created", sm_date_of(job->created).text, "expires",
                     job->expires ? sm_date_of(job->expires).text : NULL);
}

bool sm_store_request(sm_exchange *exchange, sm_error *error) {
    enum { DECODING = 100 }; /* the work for each byte of a compressed file */
    const double cost = exchange->work + DECODING * (double)exchange->body.size;
    sm_buffer head = {0};
    sm_stored_job job;
    const bool ok = sm_pack_request(exchange, &head, error) &&
                    sm_stored_jobs_add(exchange->api->jobs, &exchange->caller, cost,
                                       sm_buffer_bytes(&head), &exchange->body, &job, error);
    sm_buffer_free(&head);
    if (!ok)
        return false;
    sm_runner_wake(exchange->api->runner);
    sm_reply_header(&exchange->reply, "Location", "/v1/jobs/%s", job.id);
    sm_reply_header(&exchange->reply, "Preference-Applied", "respond-async");
    sm_reply_json(&exchange->reply, 202, json_of_job(&job));
    return true;
}

static bool store_job(sm_exchange *exchange, sm_form *query, sm_error *error) {
    (void)query;
    return sm_store_request(exchange, error);
}

/* A small request, too, may have to wait while an archive is stored. */
void sm_postpone(sm_exchange *exchange) {
    sm_end_with_store_task(exchange, store_job,
                           exchange->body.size > SM_MIB ||
                               exchange->service->spooled > 256 * SM_MIB);
}

static bool find_job(const sm_exchange *exchange, sm_form *query, sm_stored_job *job,
                     sm_error *error) {
    return sm_bind_none(query, error) &&
           sm_stored_jobs_find(exchange->api->jobs, exchange->caller.owner, exchange->subjects[0],
                               job, error);
}

static bool load_reply(const sm_exchange *exchange, const sm_stored_job *job, sm_reply *reply,
                       sm_error *error) {
    sm_buffer head = {0};
    sm_spool body = {0};
    const bool ok = sm_scheduler_has_room_for(exchange->api->scheduler, job->size, error) &&
                    sm_stored_jobs_read(exchange->api->jobs, job, &head, &body, error);
    if (ok)
        sm_unpack_reply(reply, sm_buffer_bytes(&head));
    reply->body = body.memory;
    sm_buffer_free(&head);
    return ok;
}

/* Damage to a job's reply takes the place of the error that was there. */
static bool load_failure(const sm_exchange *exchange, const sm_stored_job *job, sm_reply *reply,
                         sm_error *error) {
    if (load_reply(exchange, job, reply, error))
        return true;
    sm_reply_problem(reply, error);
    return error->code == SM_STORAGE_DAMAGED;
}

static bool get_job(sm_exchange *exchange, sm_form *query, sm_error *error) {
    sm_stored_job job;
    sm_reply failure = {0};
    const bool ok = find_job(exchange, query, &job, error) &&
                    (job.state != SM_JOB_FAILED || load_failure(exchange, &job, &failure, error));
    if (ok) {
        json_t *state = json_of_job(&job);
        if (job.state == SM_JOB_FAILED)
            json_object_set_new(
                state, "error",
                json_loadb((const char *)failure.body.data, failure.body.size, 0, NULL));
        sm_reply_header(&exchange->reply, "Cache-Control", "no-store");
        sm_reply_json(&exchange->reply, 200, state);
    }
    sm_reply_clear(&failure);
    return ok;
}

static bool get_result(sm_exchange *exchange, sm_form *query, sm_error *error) {
    sm_stored_job job;
    if (!find_job(exchange, query, &job, error))
        return false;
    sm_reply_header(&exchange->reply, "Cache-Control", "no-store");
    if (job.state == SM_JOB_CANCELLED)
        return sm_fail(error, SM_CANCELLED, "the job was cancelled, and has no result");
    if (job.state > SM_JOB_RUNNING)
        return load_reply(exchange, &job, &exchange->reply, error);
    sm_reply_header(&exchange->reply, "Retry-After", "1");
    return sm_fail(error, SM_NOT_FINISHED, "the job is still %s; ask again shortly",
                   sm_job_states[job.state]);
}

static bool delete_job(sm_exchange *exchange, sm_form *query, sm_error *error) {
    const sm_stored_jobs *store = exchange->api->jobs;
    sm_stored_job job;
    if (!sm_bind_none(query, error) ||
        !sm_stored_jobs_cancel(store, exchange->caller.owner, exchange->subjects[0], &job, error))
        return false;
    exchange->reply.status = 204;
    return job.state > SM_JOB_RUNNING || get_job(exchange, query, error);
}

/* A full queue is just when someone wants to look at a job, or to cancel it. */
static void attend(sm_exchange *exchange, sm_store_task *store_task) {
    exchange->urgent = true;
    sm_run_store_task(exchange, store_task, false);
}

void sm_get_job(sm_exchange *exchange) {
    attend(exchange, get_job);
}

void sm_get_result(sm_exchange *exchange) {
    attend(exchange, get_result);
}

void sm_delete_job(sm_exchange *exchange) {
    attend(exchange, delete_job);
}
