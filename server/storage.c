#include "server/storage.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/log.h"

static const char *folder_in(const char *variable) {
    const char *value = getenv(variable);
    return value && *value == '/' ? value : NULL;
}

void sm_find_data_dir(sm_settings *s) {
    const char *data = folder_in("XDG_DATA_HOME"), *home = folder_in("HOME");
    if (strcmp(s->data_dir, "auto") == 0)
        snprintf(s->data_dir, sizeof s->data_dir, "%s%s/smalti",
                 data   ? data
                 : home ? home
                        : "/var/lib",
                 !data && home ? "/.local/share" : "");
}

/* A folder that was asked for must work, and so must a PostgreSQL that answers. Without the default
 * folder, as for a user who has no home, or while PostgreSQL is away, all that needs no store still
 * goes on. */
bool sm_storage_open(sm_storage *storage, sm_settings *s, sm_error *error) {
    const bool shared = *s->database, chosen = !shared && strcmp(s->data_dir, "auto") != 0;
    sm_find_data_dir(s);
    sm_database *database = shared ? sm_postgres_database(s->database)
                                   : sm_sqlite_database(s->data_dir, SM_LIBRARY_TABLES);
    *storage =
        (sm_storage){database,
                     database ? sm_store_open(database) : NULL,
                     {shared ? database : sm_sqlite_database(s->data_dir, SM_JOB_TABLES),
                      s->max_jobs, s->max_job_storage, (int64_t)s->job_ttl, (int64_t)s->job_lease}};
    if (!storage->libraries || !storage->jobs.database)
        return sm_fail_memory(error);
    sm_library none;
    sm_error why;
    const bool works = storage->libraries->describe(storage->libraries, "", &none, &why) ||
                       why.code == SM_NOT_FOUND;
    s->spool_dir = (shared || works) && access(s->data_dir, W_OK) == 0 ? s->data_dir
                   : folder_in("TMPDIR")                               ? folder_in("TMPDIR")
                                                                       : "/tmp";
    sm_sqlite_spill_into(s->spool_dir);
    if (!works && shared && sm_postgres_refuses(database, &why))
        return sm_fail(error, SM_STORAGE_FAILED, "%s", why.detail);
    sm_error_set(error, SM_STORAGE_FAILED,
                 "no libraries, collections or stored jobs in %.200s: %.280s",
                 shared ? "PostgreSQL for now" : s->data_dir, why.detail);
    if (!works && chosen && why.code != SM_STORAGE_FULL)
        return false;
    if (!works)
        sm_log("%s", error->detail);
    return true;
}

void sm_storage_close(sm_storage *storage) {
    if (storage->libraries)
        storage->libraries->close(storage->libraries);
    if (storage->jobs.database != storage->library_database)
        sm_database_close(storage->jobs.database);
    sm_database_close(storage->library_database);
}
