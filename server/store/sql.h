/* SQL for SQLite and PostgreSQL alike. A connection is lent to one thread for one transaction. Its
 * first failure sticks, and turns later statements into ones without rows, so a run of them needs
 * one check at its end.
 *
 * Statements keep to what both understand, with ?1, ?2 for arguments. Besides that:
 *
 *     FOR UPDATE, SKIP LOCKED SQLite drops these, as it has one writer at a time
 *     now_ms()                the database's clock
 *     runner_id()             tells this process from others
 *     is_gone(runner, lease)  whether a process that took something has died
 *     take_turn()             waits until no other transaction that has called it is open
 *     announce()              once committed, ends everyone's sm_database_wait */
#pragma once

#include "kernels/base/error.h"

typedef struct sm_database sm_database;
typedef struct sm_connection sm_connection;

typedef enum { SM_LIBRARY_TABLES, SM_JOB_TABLES } sm_tables;

/* These are NULL without memory. They connect, and make or migrate the tables, when they are first
 * used, and try again each time if they can't. With no folder a SQLite database is private, and
 * serves one transaction at a time. PostgreSQL has all the tables. */
sm_database *sm_sqlite_database(const char *folder, sm_tables tables);
sm_database *sm_postgres_database(const char *url);
bool sm_postgres_check(const char *url, sm_error *error);

/* After a failure: whether PostgreSQL is there, but waiting will not mend it. That may reword the
 * error. */
bool sm_postgres_refuses(sm_database *database, sm_error *error);

/* Whether a living process has opened the jobs of this folder. */
bool sm_sqlite_is_in_use(const char *folder);

/* False for a few seconds after a connection was lost, while others may not be back yet. */
bool sm_database_is_steady(const sm_database *database);

/* Whether sm_report_damage has been called. */
bool sm_database_is_damaged(const sm_database *database);

/* After every transaction. Takes NULL. */
void sm_database_close(sm_database *database);

/* Sleeps until the descriptor is readable, something is announced, or the time is up. One thread
 * may call it. */
void sm_database_wait(sm_database *database, int descriptor, int milliseconds);

/* Failures go to `error`. Everything below takes the NULL that this gives after one. A reader sees
 * the database as it was at its first statement. */
sm_connection *sm_begin(sm_database *database, bool writing, sm_error *error);

/* Commits unless something has failed, and gives the connection back. */
bool sm_finish(sm_connection *c);

/* Sends later failures to another error, and forgets any so far. */
void sm_redirect(sm_connection *c, sm_error *error);

bool sm_is_writing(const sm_connection *c);

/* Fails the transaction, unless it has failed, with an error that trying again will not mend. The
 * first is logged. Returns false. */
bool sm_report_damage(sm_connection *c, const char *cause);

/* Deleting needs room of its own, so on a full disk much must go little by little. `step` deletes
 * up to `most` things in a transaction, and says if more may be left. The first has no limit. */
typedef bool sm_deletion(void *context, int most, sm_error *error);
bool sm_delete_in_steps(sm_deletion *step, void *context, sm_error *error);

/* Starts a statement, whose text must be static, and ends the one before. `types` has a letter for
 * each argument: i for an int, l for an int64_t, t for text, b for sm_bytes. They must last while
 * it is read. */
sm_connection *sm_query(sm_connection *c, const char *sql, const char *types, ...);

/* Moves to the next row; false if there is none. */
bool sm_step(sm_connection *c);

/* Columns of that row, until the next. */
int64_t sm_long(sm_connection *c, int column);
int sm_int(sm_connection *c, int column);
sm_bytes sm_blob(sm_connection *c, int column);
const char *sm_text(sm_connection *c, int column);

/* Runs a statement, and says whether it changed a row. */
#define sm_change(c, ...) sm_run_to_end(sm_query(c, __VA_ARGS__))
bool sm_run_to_end(sm_connection *c);

/* Runs a statement without waiting for it, so that many share a trip over the network. Its failure
 * may show only at a later call. */
void sm_post(sm_connection *c, const char *sql, const char *types, ...);

/* The same, with the columns of another connection's row as its arguments. */
void sm_post_row(sm_connection *c, const char *sql, const char *types, sm_connection *source);

/* Where private databases go when they outgrow their cache. Call it before other threads use one;
 * `folder` must last. */
void sm_sqlite_spill_into(const char *folder);
