#pragma once

#include "kernels/base/error.h"

/* The text of the small file that a setting names, from malloc; or NULL. */
char *sm_read_secret(const char *setting, const char *path, sm_error *error);

/* Wipes it first. Takes NULL. */
void sm_free_secret(char *text);
