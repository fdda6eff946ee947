/* Pieces of the registry as JSON. Each is a new value, or NULL when memory has run out. */
#pragma once

#include <jansson.h>

#include "kernels/runtime/param.h"

/* An array, from a list that ends with NULL. */
json_t *sm_json_strings(const char *const *strings);

/* An integer or a real, as the parameter's type has it. */
json_t *sm_param_number(const sm_param *param, double number);

/* JSON's null if there is none. */
json_t *sm_param_default(const sm_param *param);
