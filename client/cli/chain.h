/* A list of objects on the command line, as steps and outputs are: a chain such as
 * `gray | erode size=5`, a JSON array, or @FILE that holds either. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

typedef struct {
    const char *noun;  /* what one object is, for messages */
    const char *head;  /* the member that a first word without = gives */
    const char *empty; /* the complaint about an object without words */
} chain_kind;

/* Returns a new array, or NULL after a complaint. */
json_t *read_chain(const char *text, const chain_kind *kind);
