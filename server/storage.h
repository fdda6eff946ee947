/* Where the settings say that libraries and jobs are kept. */
#pragma once

#include "server/base/settings.h"
#include "server/store/store.h"
#include "server/store/stored_jobs.h"

typedef struct {
    sm_database *library_database;
    sm_store *libraries;
    sm_stored_jobs jobs;
} sm_storage;

/* Replaces a `data_dir` of auto. */
void sm_find_data_dir(sm_settings *settings);

/* Fills in `spool_dir`. Close it even after a failure. */
bool sm_storage_open(sm_storage *storage, sm_settings *settings, sm_error *error);
void sm_storage_close(sm_storage *storage);
