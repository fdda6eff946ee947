#include "client/cli/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/advice.h"
#include "client/cli/inputs.h"
#include "client/cli/meter.h"
#include "client/cli/outputs.h"
#include "client/cli/signals.h"
#include "client/cli/terminal.h"

enum { LONGEST_KEY_LINE = 4096, FAREWELL_SECONDS = 5 };

/* An option's value, or else a variable's. An empty variable is as good as none. */
static const char *setting(const char *given, const char *variable) {
    const char *value = given ? given : getenv(variable);
    return value && *value ? value : NULL;
}

/* The first word that is no comment, so that the daemon's own file of keys serves too. */
static bool read_key(const char *path, char **key) {
    FILE *file = fopen(path, "re");
    char line[LONGEST_KEY_LINE];
    while (file && !*key && fgets(line, sizeof line, file)) {
        const char *word = line + strspn(line, " \t\r\n");
        if (*word && *word != '#')
            *key = need(strndup(word, strcspn(word, " \t\r\n")));
    }
    if (!*key)
        complain("cannot read a key from %s: %s", path,
                 file && !ferror(file) ? "it holds none" : strerror(errno));
    if (file)
        fclose(file);
    return *key;
}

static bool find_key(session *s) {
    const char *key = s->options.given[KEY_FILE] ? NULL : setting(NULL, "SMALTI_API_KEY");
    const char *path = setting(s->options.given[KEY_FILE], "SMALTI_KEY_FILE");
    if (key)
        s->key = need(strdup(key));
    return key || !path || read_key(path, &s->key);
}

bool session_open(session *s) {
    if (!find_key(s))
        return false;
    if (!s->options.given[QUIET])
        meter_enable();
    s->client = session_client(s);
    return true;
}

void session_close(session *s) {
    smalti_client_free(s->client);
    json_decref(s->catalogue);
    free(s->key);
}

smalti_client *session_client(const session *s) {
    const options *o = &s->options;
    smalti_client *client = need(smalti_client_new(setting(o->given[URL], "SMALTI_URL")));
    smalti_client_set_key(client, s->key);
    smalti_client_set_ca_file(client, setting(o->given[CA_FILE], "SMALTI_CA_FILE"));
    smalti_client_set_timeout(client, o->timeout);
    if (o->given[PATIENCE])
        smalti_client_set_patience(client, o->patience);
    smalti_client_set_progress(client, meter_report, NULL);
    return client;
}

static int report_retries(void *context, int stage, double done, double total) {
    return stage == SMALTI_RETRYING ? meter_report(context, stage, done, total) : interrupted();
}

/* A bar for this transfer would look like the work itself, before the command line is checked. */
const json_t *session_catalogue(session *s) {
    if (s->catalogue)
        return s->catalogue;
    smalti_client_set_progress(s->client, report_retries, NULL);
    s->catalogue = json_from(session_send(s, smalti_request_route("GET", "/v1/ops", NULL, NULL)));
    smalti_client_set_progress(s->client, meter_report, NULL);
    return s->catalogue;
}

/* This must work after Ctrl-C too; if it fails, the job expires. */
void discard_job(const session *s, smalti_client *client, const char *id) {
    smalti_client_set_progress(client, NULL, NULL);
    smalti_client_set_timeout(client, FAREWELL_SECONDS);
    smalti_reply_free(smalti_job_delete(client, id));
    smalti_client_set_timeout(client, s->options.timeout);
    smalti_client_set_progress(client, meter_report, NULL);
}

/* Frees `line` after appending `before` and a word, quoted for a shell. A NULL word adds nothing.
 */
static char *add_word(char *line, const char *before, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@";
    if (!word)
        return line;
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    char *longer = NULL;
    size_t size;
    FILE *text = need(open_memstream(&longer, &size));
    fprintf(text, "%s %s%s", line, before, quote);
    for (; *word; word++)
        fputs(*word == '\'' ? "'\\''" : (char[]){*word, '\0'}, text);
    fputs(quote, text);
    fclose(text);
    free(line);
    return need(longer);
}

/* Prints the `job wait` to run. `flag` and `value` end it, after `folder` unless that is NULL. */
static void advise_waiting(const session *s, const char *id, const char *folder, const char *flag,
                           const char *value) {
    char *line = add_word(text_of("smalti job wait"), "", id);
    line = add_word(line, "--url ", s->options.given[URL]);
    line = add_word(line, "--key-file ", s->options.given[KEY_FILE]);
    line = add_word(line, "--ca-file ", s->options.given[CA_FILE]);
    line = add_word(add_word(line, "-d ", folder), flag, value);
    complain("the job is left on the server; to go on, run: %s", line);
    free(line);
}

void leave_job(const session *s, const char *id, const char *output) {
    const char *extension = output ? extension_of(output) : NULL;
    const bool refused = extension && !format_named(s->catalogue, extension); /* by `job wait` */
    advise_waiting(s, id, NULL, refused ? "-o - > " : "-o ", output);
}

void leave_outputs(const session *s, const char *id, const char *prefix) {
    advise_waiting(s, id, s->options.given[OUTPUT_DIR], "--prefix=", *prefix ? prefix : NULL);
}

/* The stored reply has the HTTP status that callers judge by. If that cannot be had, `status` has
 * the cause too. */
static smalti_reply *failure_of(smalti_client *client, const char *id, smalti_reply *status) {
    smalti_reply *stored = smalti_job_result(client, id);
    const bool arrived = same(smalti_reply_code(stored), smalti_reply_code(status));
    smalti_reply_free(arrived ? status : stored);
    return arrived ? stored : status;
}

static smalti_reply *run_as_job(const session *s, smalti_client *client,
                                const smalti_request *request, char **job) {
    smalti_reply *submitted = smalti_job_submit(client, request);
    if (smalti_reply_error(submitted))
        return submitted;
    const char *id = smalti_reply_value(submitted, "id");
    smalti_reply *reply = smalti_job_wait(client, id);
    const char *state = smalti_reply_value(reply, "state");
    const bool failed = same(state, "failed"), cancelled = same(state, "cancelled");
    if (failed) {
        reply = failure_of(client, id, reply);
    } else if (!smalti_reply_error(reply)) {
        smalti_reply_free(reply);
        reply = smalti_job_result(client, id);
    }
    if (failed || cancelled || interrupted())
        discard_job(s, client, id);
    else if (!same(smalti_reply_code(reply), "not_found"))
        *job = text_of("%s", id);
    smalti_reply_free(submitted);
    return reply;
}

smalti_reply *session_run(const session *s, smalti_client *client, smalti_request *request,
                          char **job) {
    *job = NULL;
    smalti_reply *reply = s->options.given[AS_JOB] ? run_as_job(s, client, request, job)
                                                   : smalti_send(client, request);
    smalti_request_free(request);
    return reply;
}

smalti_reply *session_send(const session *s, smalti_request *request) {
    smalti_reply *reply = smalti_send(s->client, request);
    smalti_request_free(request);
    return reply;
}

char *error_of(const smalti_reply *reply) {
    const bool unauthorized = smalti_reply_status(reply) == 401; /* a proxy's has no code */
    return reword(unauthorized ? "unauthorized" : smalti_reply_code(reply),
                  smalti_reply_error(reply));
}

bool succeeded(const smalti_reply *reply, const char *subject) {
    if (!smalti_reply_error(reply))
        return true;
    char *error = error_of(reply);
    if (!same(smalti_reply_code(reply), "interrupted"))
        complain("%s%s%s", subject ? subject : "", subject ? ": " : "", error);
    free(error);
    return false;
}

bool finish_with(smalti_reply *reply) {
    const bool ok = succeeded(reply, NULL);
    smalti_reply_free(reply);
    return ok;
}

json_t *json_from(smalti_reply *reply) {
    json_t *json = NULL;
    if (succeeded(reply, NULL)) {
        json = json_loads(smalti_reply_body(reply, NULL), 0, NULL);
        if (!json_is_object(json)) {
            complain("the reply is not the JSON that was expected; is the URL that of smaltid?");
            json_decref(json);
            json = NULL;
        }
    }
    smalti_reply_free(reply);
    return json;
}
