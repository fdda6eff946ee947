/* A pipeline's steps, and what they ask of the command line. */
#pragma once

#include <jansson.h>

#include "client/cli/list.h"

/* Returns a new array for /v1/pipeline, or NULL after a complaint. `text` is as chain.h says. */
json_t *read_steps(const char *text);

/* Returns a new description of the steps as one operation, in the form of /v1/ops: the inputs of
 * any, and under `steps` the result of each. With NULL steps, it has the inputs of every
 * operation. */
json_t *describe_steps(const json_t *catalogue, const json_t *steps);

/* Whether one of the first `count` steps gives its picture this name. */
bool steps_give(const json_t *steps, size_t count, const char *name);

/* Whether a step would take a file sent as `input`, by naming it or by default. `files` has the
 * names of the files that are sent anyway. */
bool steps_take(const json_t *catalogue, const json_t *steps, const list *files, const char *input);

/* Whether an entry of an operation's `inputs`, or NULL, goes with these arguments. */
bool step_accepts(const json_t *step, const json_t *input);
