/* Where results go, and in which format. What can be refused is refused before any work is done. */
#pragma once

#include <jansson.h>

#include "client/cli/list.h"
#include "client/include/smalti.h"

/* The server's name for a format or an extension, such as "jpeg" for "JPG". NULL if it has no such
 * format. The result belongs to the catalogue. */
const char *format_named(const json_t *catalogue, const char *name);

/* Returns the format of a reply, or of its first output, by its media type. */
const char *format_of_reply(const json_t *catalogue, const smalti_reply *reply);

/* Whether a format, which may be NULL, makes one file of any number of outputs. */
bool is_bundle(const char *format);

/* Returns the extension that -d gives a format. */
const char *extension_for(const char *format);

/* Returns `format`, or without one what -d writes for an input: png, or npy for an .npy file. */
const char *format_for(const char *input, const char *format);

/* Whether an -o value, which may be NULL, means stdout. */
bool is_stdout(const char *output);

/* Fails if a file could plainly not be written there. */
bool check_output(const char *output);

/* Fails if stdout is a terminal. */
bool check_picture_to_stdout(void);

/* Fails if one of `outputs` is one of `inputs`, under whatever name. */
bool check_spared(const list *inputs, const list *outputs);

/* Returns the path of `prefix` and `name` in a folder, which the caller frees. */
char *path_in(const char *folder, const char *prefix, const char *name);

/* Fails if two of `outputs` have the same path. Their names say what they are. */
bool check_distinct(const list *outputs);

/* Makes a folder and those above it, and fails unless it can be written to. */
bool make_folder(const char *folder);
