/* From the paths on the command line to regular files that can be sent, and sent again. */
#pragma once

#include "client/cli/list.h"

/* Adds one file, named as given. Stdin ("-") and pipes are first copied to a nameless temporary
 * file, which lasts until the program ends. A missing file is left for its request to report. */
bool add_input(list *files, const char *path);

/* Fails unless a file that was added can be sent. */
bool check_input(const char *path);

/* Adds a file under its own name, or all that a folder holds at any depth, in the order of their
 * names and named as FOLDER/below/it. What is passed over goes to `skipped`, with the reason. */
bool add_tree(list *files, list *skipped, const char *path);

bool is_folder(const char *path);

/* Returns what follows a folder in the path of a file that add_tree has found there. */
const char *path_below(const char *folder, const char *path);

/* Replaces whatever is at `to`, and follows no link there. */
bool copy_file(const char *from, const char *to);

/* Returns what follows the last slash. */
const char *base_name(const char *path);

/* Returns what follows the last dot of the base name, or NULL. A dot at its start doesn't count. */
const char *extension_of(const char *path);

/* Whether a path has one of these extensions, in either case. */
bool has_extension(const char *path, const char *const *extensions, size_t count);

/* Returns a path without its extension, which the caller frees. */
char *stem_of(const char *path);
