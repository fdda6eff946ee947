/* Where results go, and in which format. What can be refused is refused before any work is done. */
#pragma once

#include <jansson.h>

#include "client/cli/list.h"
#include "client/include/smalti.h"

/* The server's name for a format or an extension, such as "jpeg" for "JPG". NULL if it has no such
 * format. The result belongs to the catalogue. */
const char *format_named(const json_t *catalogue, const char *name);

/* The same for a reply's Content-Type. */
const char *format_of_reply(const json_t *catalogue, const smalti_reply *reply);

/* Whether an -o value, which may be NULL, means stdout. */
bool is_stdout(const char *output);

/* Fails if a file could plainly not be written there. */
bool check_output(const char *output);

/* Fails if stdout is a terminal. */
bool check_picture_to_stdout(void);

/* Fails if one of `outputs` is one of `inputs`, under whatever name. */
bool check_spared(const list *inputs, const list *outputs);

/* Gives each file a path in `folder`, as the values of `outputs`, and makes the folder. Fails if
 * two would have the same path, or if one would replace any of `files`. A NULL `format`
 * is png, or npy for an .npy file. */
bool name_outputs(const list *files, const char *folder, const char *format, list *outputs);

/* Writes a successful reply, or complains of a failed one. JSON on stdout gains a member `file`,
 * and a complaint that name, unless `file` is NULL. */
bool deliver(smalti_reply *reply, const char *output, const char *file);
