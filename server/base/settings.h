/* The daemon's settings. One table yields each one's flag, environment variable, line in the
 * configuration file and help; that is also their order of precedence. */
#pragma once

#include <stdio.h>

#include "kernels/base/error.h"

enum { SM_SETTING_TEXT = 1024 };

/* A number that is 0 was left at `auto` or `none`, and so was text that is empty. */
typedef struct {
    char listen[SM_SETTING_TEXT], devices[SM_SETTING_TEXT];
    char data_dir[SM_SETTING_TEXT], database[SM_SETTING_TEXT];
    char api_keys_file[SM_SETTING_TEXT], tls_cert[SM_SETTING_TEXT], tls_key[SM_SETTING_TEXT];
    char cors_origins[SM_SETTING_TEXT], allowed_hosts[SM_SETTING_TEXT];
    char imaginary[SM_SETTING_TEXT];
    bool allow_anonymous, log_requests, sandbox, video_decoder;
    size_t streams, threads;
    size_t max_body, max_archive, max_pixels, max_steps, max_queue;
    size_t max_memory, max_device_memory, host_pool, library_cache, sandbox_memory;
    size_t max_jobs, max_job_storage;
    size_t timeout, device_timeout, job_timeout, job_ttl, job_lease, drain_delay; /* milliseconds */
    size_t sandbox_timeout;

    const char *spool_dir; /* no setting: `data_dir` if that can be used, else the system's */
} sm_settings;

typedef enum { SM_SERVE, SM_SHOW_HELP, SM_SHOW_VERSION, SM_CHECK_ONLY, SM_IMPORT } sm_intent;

bool sm_settings_load(sm_settings *settings, sm_intent *intent, int argc, char **argv,
                      sm_error *error);
void sm_settings_help(FILE *to);

/* A number as the settings spell it; 0 unless it lies between 1 and `max`. */
size_t sm_parse_count(const char *text, double max);
size_t sm_parse_size(const char *text, double max);
