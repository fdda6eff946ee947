/* Finds the arguments that an operation accepts and that cost the most, by seeded hill climbing. A
 * parameter that the cost ignores ends up at some value too, often an end of its range. */
#pragma once

#include "kernels/runtime/param.h"

/* Returns "name=value&..." from malloc, or NULL if `cost` is 0 for all that it tries. */
char *find_extreme(const sm_param *params, double (*cost)(const char *arguments, void *context),
                   void *context);
