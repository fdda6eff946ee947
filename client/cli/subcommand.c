/* What the commands of a fixed form share, and those that belong to no family. */
#include <stdlib.h>

#include "client/cli/commands.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

const subcommand *find_subcommand(const subcommand *table, const char *name) {
    for (; table->name; table++)
        if (same(table->name, name))
            return table;
    return NULL;
}

static bool check_operands(const subcommand *command, size_t count) {
    return (count >= command->least && count <= command->most) ||
           fail("usage: smalti %s %s", command->name, command->operands);
}

outcome run_subcommand(session *s, const subcommand *command, words line) {
    json_t *params = command->params ? need(json_loads(command->params, 0, NULL)) : NULL;
    json_t *about = need(json_pack("{ssso?}", "name", command->name, "parameters", params));
    arguments read = {0};
    const bool ok = allow_options(&s->options, command->options, command->name) &&
                    read_arguments(line, about, NULL, &read) &&
                    check_operands(command, read.operands.count) && command->run(s, &read);
    clear_arguments(&read);
    json_decref(about);
    return outcome_of(ok);
}

outcome run_family(session *s, const char *family, const subcommand *table, words line) {
    const char *verb = shift(&line);
    if (!verb)
        return outcome_of(fail("`%s` needs a command; see `smalti %s --help`", family, family));
    char *name = text_of("%s %s", family, verb);
    const subcommand *command = find_subcommand(table, name);
    if (!command)
        complain("there is no command `%s %.*s`; see `smalti %s --help`", family,
                 shown_length(verb), verb, family);
    free(name);
    return command ? run_subcommand(s, command, line) : TROUBLE;
}

bool show_reply(const session *s, smalti_reply *reply, const char *array,
                const char *const *columns) {
    json_t *json = json_from(reply);
    if (!json)
        return false;
    json_t *rows = array ? json_incref(json_object_get(json, array)) : need(json_pack("[O]", json));
    if (s->options.given[JSON])
        print_json(json);
    else
        print_table(rows, columns);
    json_decref(rows);
    json_decref(json);
    return true;
}

static bool list_devices(session *s, const arguments *read) {
    static const char *const columns[] = {"id",      "state",     "streams", "queued",
                                          "running", "completed", "name",    NULL};
    (void)read;
    return show_reply(s, session_send(s, smalti_request_route("GET", "/v1/devices", NULL, NULL)),
                      "devices", columns);
}

const subcommand plain_commands[] = {
    {"ops", "[OP]", "list the server's operations, or describe one", 0, 1, WITH(JSON),
     list_operations, NULL},
    {"devices", "", "list the server's devices and their load", 0, 0, WITH(JSON), list_devices,
     NULL},
    {0},
};
