/* The SQLite database's tables. */
#pragma once

#include <sqlite3.h>

#include "kernels/base/error.h"

/* Brings a database up to this release's version. Returns SQLite's status; a database of a later
 * release is left alone, with SQLITE_MISMATCH. */
int sm_migrate(sqlite3 *database);
