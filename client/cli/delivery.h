/* Writes replies to files and to stdout. Each function complains of a failed reply, under the name
 * `file` unless that is NULL. */
#pragma once

#include "client/cli/list.h"
#include "client/include/smalti.h"

/* Writes a reply, or its only output. JSON on stdout gains the member `file`. */
bool deliver(smalti_reply *reply, const char *output, const char *file);

/* Writes a reply's several outputs to the values of `paths`, which are `count` in their order. */
bool deliver_outputs(smalti_reply *reply, const pair *paths, size_t count, const char *file);

/* Prints a reply's JSON, without the outputs that came beside it. */
bool deliver_json(const smalti_reply *reply, const char *file);

/* Warns of each file that a pipeline did not use, and returns whether there was one. */
bool warn_of_unused(smalti_reply *reply);
