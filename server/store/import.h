#pragma once

#include "kernels/base/error.h"

/* Copies the libraries and jobs of a data folder into a PostgreSQL database that has none, in one
 * transaction. Ids stay as they are. */
bool sm_import(const char *folder, const char *url, sm_error *error);
