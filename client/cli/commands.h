/* The commands. Each is given the words that follow its name. */
#pragma once

#include "client/cli/arguments.h"
#include "client/cli/session.h"

/* operate.c. `name` is an operation or "pipeline". With `submit`, it starts jobs and names them. */
outcome operate(session *s, const char *name, words line, bool submit);

/* compare.c: the operation `diff`, which also takes two folders. */
outcome diff_command(session *s, words line);

/* upload.c, library.c and job.c */
bool add_to_collection(session *s, const arguments *read);
outcome library_command(session *s, words line);
bool add_to_library(session *s, const arguments *read);
outcome job_command(session *s, words line);

/* help.c. `topic` is a command, an operation, or NULL. Only an operation's needs the server,
 * and print_help opens the session for that. */
bool print_help(session *s, const char *topic);
bool list_operations(session *s, const arguments *read);

/* subcommand.c: commands with a fixed form. */
typedef struct {
    const char *name; /* in full, such as "library show" */
    const char *operands, *help;
    size_t least, most; /* operands */
    unsigned options;   /* those that it takes beyond the common ones */
    bool (*run)(session *s, const arguments *read);
    const char *params; /* JSON, as the `parameters` of /v1/ops; or NULL */
} subcommand;

/* These end with a NULL name. */
extern const subcommand library_commands[], collection_commands[], job_commands[], plain_commands[];

/* The entry of that name, or NULL. */
const subcommand *find_subcommand(const subcommand *table, const char *name);
outcome run_subcommand(session *s, const subcommand *command, words line);

/* Runs the command of `family` that the first word names. */
outcome run_family(session *s, const char *family, const subcommand *table, words line);

/* Frees a reply after printing it: whole with --json, and else as a table of `columns`. The rows
 * are its member `array`, or with NULL the reply itself. */
bool show_reply(const session *s, smalti_reply *reply, const char *array,
                const char *const *columns);

static inline const char *operand(const arguments *read, size_t index) {
    return read->operands.items[index].value;
}
