/* The way to the daemon, as the options and the environment describe it. */
#pragma once

#include <jansson.h>

#include "client/cli/options.h"
#include "client/include/smalti.h"

/* Exit statuses, as cmp's. The greatest one wins. */
typedef enum { SUCCESS, DIFFERENT, TROUBLE } outcome;

static inline outcome outcome_of(bool ok) {
    return ok ? SUCCESS : TROUBLE;
}

typedef struct {
    options options;
    char *key;
    smalti_client *client; /* the main thread's */
    json_t *catalogue;
} session;

/* Fills in all but the options. The caller closes the session, even after a failure. */
bool session_open(session *s);
void session_close(session *s);

/* A client for another thread, which the caller frees. */
smalti_client *session_client(const session *s);

/* GET /v1/ops, fetched once, or NULL after a complaint. It belongs to the session. */
const json_t *session_catalogue(session *s);

/* Sends a request, as a job if the options say so, and frees it. `job` is set to NULL, or to the
 * id of a job that has a result or may yet have one. The caller frees that, after passing it to one
 * of the next two. */
smalti_reply *session_run(const session *s, smalti_client *client, smalti_request *request,
                          char **job);

/* Deletes a job whose result has been delivered. */
void discard_job(const session *s, smalti_client *client, const char *id);

/* Says how to get a result that has not been delivered. `output` is a value for -o, or NULL for
 * none. */
void leave_job(const session *s, const char *id, const char *output);

/* Says how to get several outputs that have not been delivered into the folder of -d. */
void leave_outputs(const session *s, const char *id, const char *prefix);

/* Sends a request on the main thread's client, and frees it. */
smalti_reply *session_send(const session *s, smalti_request *request);

/* A failed reply's error with the command's own advice, which the caller frees. */
char *error_of(const smalti_reply *reply);

/* Complains if the reply has an error. `subject` is what it is about, or NULL. */
bool succeeded(const smalti_reply *reply, const char *subject);

/* Complains as `succeeded` does of a reply that has nothing to show, and frees it. */
bool finish_with(smalti_reply *reply);

/* Frees a reply and returns its JSON object, or NULL after a complaint. */
json_t *json_from(smalti_reply *reply);
