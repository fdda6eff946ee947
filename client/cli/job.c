/* The commands of `smalti job`. */
#include <stdlib.h>
#include <string.h>

#include "client/cli/advice.h"
#include "client/cli/commands.h"
#include "client/cli/delivery.h"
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
    if (is_stdout(output) || smalti_reply_output_count(reply) > 1)
        return true;
    const char *named = format_named(s->catalogue, extension_of(output));
    const char *actual = format_of_reply(s->catalogue, reply);
    return !named || !actual || same(named, actual) ||
           fail("the result is %s, but the name %s says %s; `job submit` takes --format", actual,
                output, named);
}

static bool check_destination(session *s, const arguments *read) {
    const char *output = s->options.given[OUTPUT], *folder = s->options.given[OUTPUT_DIR];
    const char *prefix = list_find(&read->params, "prefix");
    if (output && (folder || s->options.given[JSON]))
        return fail("give -o or %s, not both", folder ? "-d" : "--json");
    if (prefix && (!folder || strchr(prefix, '/')))
        return fail("--prefix begins the names of the files that -d writes, and has no slash");
    return folder ? session_catalogue(s) && make_folder(folder) : check_file(s, output);
}

/* The server names these files, so it gets to replace nothing but pictures. The library keeps them
 * inside the folder. */
static bool save_outputs(const session *s, smalti_reply *reply, const char *prefix) {
    for (size_t i = 0; i < smalti_reply_output_count(reply); i++) {
        const char *file = smalti_reply_output_file(reply, i);
        const char *format = format_named(s->catalogue, extension_of(file));
        if (!format || is_bundle(format))
            return fail("the reply's `%s` is not a picture's file name", file);
    }
    smalti_reply_save_outputs(reply, s->options.given[OUTPUT_DIR], prefix);
    return succeeded(reply, NULL);
}

/* A result that is one file is named after its job. */
static bool save_in_folder(const session *s, const arguments *read, smalti_reply *reply) {
    const char *prefix = list_find(&read->params, "prefix");
    if (smalti_reply_output_count(reply) > 0)
        return save_outputs(s, reply, prefix);
    const char *format = format_of_reply(s->catalogue, reply);
    if (!format)
        return fail("the result is of no format that the server lists; name its file with -o");
    char *file = text_of("%s.%s", operand(read, 0), extension_for(format));
    char *path = path_in(s->options.given[OUTPUT_DIR], prefix ? prefix : "", file);
    const bool ok = deliver(reply, path, NULL);
    free(path);
    free(file);
    return ok;
}

static bool deliver_result(const session *s, const arguments *read, smalti_reply *reply) {
    const options *o = &s->options;
    if (!o->given[QUIET])
        warn_of_unused(reply);
    if (o->given[OUTPUT_DIR] && !save_in_folder(s, read, reply))
        return false;
    if (o->given[JSON])
        return deliver_json(reply, NULL);
    return o->given[OUTPUT_DIR] ||
           (check_name(s, reply, o->given[OUTPUT]) && deliver(reply, o->given[OUTPUT], NULL));
}

static bool fetch(const session *s, const arguments *read) {
    smalti_reply *reply = smalti_job_result(s->client, operand(read, 0));
    const bool ok = succeeded(reply, NULL) && deliver_result(s, read, reply);
    smalti_reply_free(reply);
    return ok;
}

static bool fetch_result(session *s, const arguments *read) {
    return check_destination(s, read) && fetch(s, read);
}

static bool wait_for_job(session *s, const arguments *read) {
    const options *o = &s->options;
    const bool fetches = o->given[OUTPUT] || o->given[OUTPUT_DIR] || o->given[JSON];
    return check_destination(s, read) &&
           finish_with(smalti_job_wait(s->client, operand(read, 0))) &&
           (!fetches || fetch(s, read));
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

enum { DESTINATIONS = WITH(OUTPUT) | WITH(OUTPUT_DIR) | WITH(JSON) };
static const char PREFIX[] = "[{\"name\":\"prefix\"}]";

const subcommand job_commands[] = {
    /* Its arguments are an operation's, so job_command runs it. */
    {"job submit", "OP|pipeline ...", "start it as a job, and print the job's id", 0, 0, 0, NULL,
     NULL},
    {"job status", "ID", "show its state and progress", 1, 1, WITH(JSON), show_status_of, NULL},
    {"job wait", "ID [-o FILE] [-d DIR] [--prefix TEXT]",
     "wait until it has ended; with -o, -d or --json, fetch its result", 1, 1, DESTINATIONS,
     wait_for_job, PREFIX},
    {"job result", "ID [-o FILE] [-d DIR] [--prefix TEXT]",
     "fetch its result; -d writes each of several outputs, with TEXT before its name", 1, 1,
     DESTINATIONS, fetch_result, PREFIX},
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
