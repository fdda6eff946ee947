/* Connections to SQLite, each lent to one thread for one transaction. The first failure sticks, and
 * turns later statements into ones without rows, so a run of them needs one check at its end. */
#pragma once

#include <pthread.h>
#include <sqlite3.h>

#include "kernels/base/error.h"

typedef struct sm_connection sm_connection;

typedef struct {
    char *folder; /* NULL for a private database */
    pthread_mutex_t lock, writing;
    sm_connection *idle;
} sm_database;

bool sm_database_open(sm_database *database, const char *folder);
void sm_database_close(sm_database *database);

/* Failures go to `error`. Everything below takes the NULL that this gives after one. */
sm_connection *sm_begin(sm_database *database, bool writing, sm_error *error);

/* Commits unless something has failed, and gives the connection back. */
bool sm_finish(sm_connection *c);

/* Sends later failures to another error, and forgets any so far. */
void sm_redirect(sm_connection *c, sm_error *error);

/* Starts a statement, whose text must be static. `types` has a letter for each argument: i for an
 * int, l for an int64_t, t for text, b for sm_bytes. They must last while it is read. */
sqlite3_stmt *sm_query(sm_connection *c, const char *sql, const char *types, ...);

/* Moves to the next row; false if there is none. */
bool sm_step(sm_connection *c, sqlite3_stmt *statement);

/* Runs a statement, and says whether it changed a row. */
#define sm_change(c, ...) sm_run_to_end(c, sm_query(c, __VA_ARGS__))
bool sm_run_to_end(sm_connection *c, sqlite3_stmt *statement);
