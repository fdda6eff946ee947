/* All text leaves through here, so that nothing from a server or a file name can steer a terminal.
 * Any thread may call these. */
#pragma once

#include <stdio.h>

#include "client/cli/list.h"

/* A copy, for the caller to free, with escapes for control characters and for broken UTF-8. */
char *visible(const char *text);

/* Prints one line, made visible. */
void say(FILE *to, const char *format, ...) PRINTF(2);

/* The same on stderr, after the program's name. `fail` is false, in a way that analysers can see.
 */
void complain(const char *format, ...) PRINTF(1);
#define fail(...) (complain(__VA_ARGS__), false)

/* Prints JSON as one line on stdout, with escapes that keep its meaning. */
void say_json(const char *json);

/* Prints `label`, and `text` wrapped in a column beside it. */
void say_wrapped(const char *label, size_t indent, const char *text);

/* The columns that visible text takes, taking each character for one. */
size_t width_of(const char *text);

/* Shows a line of our own ASCII on stderr, until anything else is printed. NULL hides it. */
void show_status(const char *text);
