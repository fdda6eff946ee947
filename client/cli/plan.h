/* What a command line that runs an operation or a pipeline asks for. */
#pragma once

#include "client/cli/arguments.h"
#include "client/cli/session.h"

typedef struct {
    json_t *about; /* the operation, as /v1/ops describes it */
    char *steps;   /* JSON, or NULL for one operation */
    char *tested;  /* where a reply has the number for --exit-code, or NULL */
    bool submit;   /* the requests become jobs, and only their ids are wanted */
    arguments read;
    const char *format; /* or NULL, to leave it to the server */
    bool each;          /* results and errors name their files */
    bool silent;        /* only the exit status is wanted */
    list images;        /* a request for each */
    list outputs;       /* for each image, or empty if there is no folder of them */
    list shared;        /* the other inputs, which go with every request */
    list fields;        /* for each of those, its input's name */
} plan;

/* `command` is an operation or "pipeline". The caller clears the plan, even after a failure. */
bool make_plan(session *s, const char *command, words line, plan *p);
void clear_plan(plan *p);

/* The request for one of the images, which the caller frees. */
smalti_request *request_for(const plan *p, size_t image);

/* An operation's description, which belongs to the session, or NULL after a complaint. */
json_t *find_operation(session *s, const char *name);
