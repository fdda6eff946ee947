/* A pipeline's steps: `gray | erode size=5`, a JSON array, or @FILE that holds either. */
#pragma once

#include <jansson.h>

/* A new array for /v1/pipeline, or NULL after a complaint. */
json_t *read_steps(const char *text);

/* A new description of the steps as one operation, in the form of /v1/ops: the inputs of any, and
 * under `steps` the result of each. With NULL steps, it has the inputs of every operation. */
json_t *describe_steps(const json_t *catalogue, const json_t *steps);
