/* --outputs: the several pictures that one request asks for. */
#pragma once

#include <jansson.h>

#include "client/cli/list.h"

/* What gives names to pictures. */
typedef struct {
    const json_t *catalogue;
    const json_t *steps;  /* NULL for one operation */
    const json_t *inputs; /* those of that one operation, as /v1/ops lists them */
    const list *files;    /* the files given by options, under their inputs' names */
} name_scope;

/* Appends the outputs of `text`, which is as chain.h says, to `outputs` in the API's form. */
bool read_output_list(const char *text, const name_scope *scope, json_t *outputs);

/* Whether one of the outputs is the picture of that name. */
bool outputs_take(const json_t *outputs, const char *name);

/* Gives `format` to each output that has none. */
void fill_formats(json_t *outputs, const char *format);

/* Returns an output's own format as the server spells it, or else `fallback`. */
const char *format_of_output(const json_t *catalogue, const json_t *output, const char *fallback);

/* Returns the file name that the server gives an output, which the caller frees. `format` is the
 * request's. */
char *file_of_output(const json_t *catalogue, const json_t *steps, const json_t *output,
                     const char *format);
