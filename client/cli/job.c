/* smalti job */
#include <stdlib.h>

#include "client/cli/advice.h"
#include "client/cli/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/outputs.h"
#include "client/cli/terminal.h"

static const char *const columns[] = {"id", "state", "progress", NULL};

static bool show_status_of(session *s, const arguments *read) {
    smalti_reply *reply = smalti_job_status(s->client, operand(read, 0));
    const char *cause = smalti_reply_value(reply, "error.detail");
    if (cause && !s->options.given[JSON] && !s->options.given[QUIET]) {
        char *text = reword(smalti_reply_value(reply, "error.code"), cause);
        complain("the job failed: %s", text);
        free(text);
    }
    return show_reply(s, reply, NULL, columns);
}

static bool check_file(session *s, const char *output) {
    const char *extension = output ? extension_of(output) : NULL;
    if (!check_output(output) || (extension && !session_catalogue(s)))
        return false;
    return !extension || format_named(s->catalogue, extension) ||
           fail("the server writes no .%s files; name another kind, or give -o - for stdout",
                extension);
}

/* The format was settled when the job was submitted, so a name can only be wrong about it. */
static bool check_name(const session *s, const smalti_reply *reply, const char *output) {
    if (smalti_reply_error(reply) || is_stdout(output))
        return true;
    const char *named = format_named(s->catalogue, extension_of(output));
    const char *actual = format_of_reply(s->catalogue, reply);
    return !named || !actual || same(named, actual) ||
           fail("the result is %s, but the name %s says %s; `job submit` takes --format", actual,
                output, named);
}

static bool fetch_result(session *s, const arguments *read) {
    const char *output = s->options.given[OUTPUT];
    if (!check_file(s, output))
        return false;
    smalti_reply *reply = smalti_job_result(s->client, operand(read, 0));
    const bool ok = check_name(s, reply, output) && deliver(reply, output, NULL);
    smalti_reply_free(reply);
    return ok;
}

static bool wait_for_job(session *s, const arguments *read) {
    const char *output = s->options.given[OUTPUT];
    return check_file(s, output) && finish_with(smalti_job_wait(s->client, operand(read, 0))) &&
           (!output || fetch_result(s, read));
}

/* The route that cancels also removes an ended job, and whoever cancels may not mean that. */
static bool cancel_job(session *s, const arguments *read) {
    smalti_reply *status = smalti_job_status(s->client, operand(read, 0));
    const char *state = smalti_reply_value(status, "state");
    bool ok = succeeded(status, NULL);
    if (ok && (same(state, "done") || same(state, "failed")))
        ok = fail("the job has already ended; `smalti job remove` deletes it and its result");
    else if (ok && !same(state, "cancelled"))
        ok = finish_with(smalti_job_delete(s->client, operand(read, 0)));
    smalti_reply_free(status);
    return ok;
}

static bool remove_job(session *s, const arguments *read) {
    smalti_reply *reply = smalti_job_delete(s->client, operand(read, 0));
    const bool only_cancelled = smalti_reply_status(reply) == 200;
    return finish_with(reply) &&
           (!only_cancelled || finish_with(smalti_job_delete(s->client, operand(read, 0))));
}

const subcommand job_commands[] = {
    /* Its arguments are an operation's, so job_command runs it. */
    {"job submit", "OP|pipeline ...", "start it as a job, and print the job's id", 0, 0, 0, NULL,
     NULL},
    {"job status", "ID", "show its state and progress", 1, 1, WITH(JSON), show_status_of, NULL},
    {"job wait", "ID [-o FILE]", "wait until it has ended; with -o, fetch its result", 1, 1,
     WITH(OUTPUT), wait_for_job, NULL},
    {"job result", "ID [-o FILE]", "fetch its result", 1, 1, WITH(OUTPUT), fetch_result, NULL},
    {"job cancel", "ID", "stop an unfinished job", 1, 1, 0, cancel_job, NULL},
    {"job remove", "ID", "stop it if need be, and delete it with its result", 1, 1, 0, remove_job,
     NULL},
    {0},
};

outcome job_command(session *s, words line) {
    if (line.count == 0 || !same(line.at[0], "submit"))
        return run_family(s, "job", job_commands, line);
    shift(&line);
    const char *name = shift(&line);
    if (!name)
        return outcome_of(fail("usage: smalti job submit OP [FILE]... [--PARAMETER VALUE]..."));
    return operate(s, name, line, true);
}
