/* What a command line that runs an operation or a pipeline asks for. */
#pragma once

#include "client/cli/arguments.h"
#include "client/cli/session.h"

typedef struct {
    json_t *about;   /* the operation, as /v1/ops describes it */
    json_t *steps;   /* NULL for one operation */
    json_t *outputs; /* the array that --outputs asks for, or NULL */
    char *tested;    /* where a reply has the number for --exit-code, or NULL */
    bool submit;     /* the requests become jobs, and only their ids are wanted */
    arguments read;
    const char *format; /* or NULL, to leave it to the server */
    bool each;          /* results and errors name their files */
    bool silent;        /* only the exit status is wanted */
    bool unpacks;       /* each of the outputs becomes a file in the folder */
    bool named_only;    /* options name every file, so the one entry of `images` is empty */
    list images;        /* a request for each */
    list paths;         /* in the folder, for each image or each of its outputs; empty without -d */
    list shared;        /* the other inputs, which go with every request */
    list fields;        /* for each of those, its input's name */
    list sources;       /* the files that steps and outputs were read from */
} plan;

/* `command` is an operation or "pipeline". The caller clears the plan, even after a failure. */
bool make_plan(session *s, const char *command, words line, plan *p);
void clear_plan(plan *p);

/* The first part of make_plan: fills in `about`, `steps`, `outputs` and `read`. */
bool read_line(session *s, const char *command, words line, plan *p);

/* Returns the request for one of the images, which the caller frees. */
smalti_request *request_for(const plan *p, size_t image);

/* Returns a new array of the command's own options that follow an operation's name, in the form of
 * the parameters of /v1/ops. */
json_t *request_options(bool pipeline);

/* Returns an operation's description, which belongs to the session, or NULL after a complaint. */
json_t *find_operation(session *s, const char *name);
