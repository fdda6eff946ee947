/* What follows a command: parameters, further inputs and operands, as a description in the form of
 * /v1/ops allows. Values are left for the server to judge. */
#pragma once

#include <jansson.h>

#include "client/cli/list.h"
#include "client/cli/options.h"
#include "client/include/smalti.h"

typedef struct {
    list params;   /* names as the API spells them */
    list inputs;   /* an input's name, and a path */
    list operands; /* only their values count */
} arguments;

/* `about` has a `name`, and may have `parameters` and `inputs`. `more` is further parameters, or
 * NULL. The caller clears `read`, even after a failure. */
bool read_arguments(words line, const json_t *about, const json_t *more, arguments *read);
void clear_arguments(arguments *read);

void set_params(smalti_request *request, const arguments *read);

/* Turns `from` into `to` in place, as between --tile-size and tile_size. Returns `name`. */
char *respell(char *name, char from, char to);

/* A parameter's name as an option. --output is the command's own, so `output` is --show. */
const char *option_of(const char *parameter);
