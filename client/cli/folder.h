/* The names of the files that -d writes. */
#pragma once

#include "client/cli/plan.h"

/* Fills in the plan's `paths`, and makes the folder. Fails if two results would have one path, or
 * if one would replace an image. */
bool name_paths(const session *s, plan *p);

/* Returns what the names of an image's outputs begin with, which the caller frees. */
char *prefix_of(const plan *p, size_t image);
