/* What the routes work with. */
#pragma once

#include "server/api/common/space_figures.h"
#include "server/http/exchange.h"
#include "server/scheduler/scheduler.h"
#include "server/store/store.h"
#include "server/store/stored_jobs.h"

typedef struct sm_metrics sm_metrics;
typedef struct sm_runner sm_runner;

struct sm_api {
    sm_service *service;
    const sm_settings *settings;
    sm_scheduler *scheduler;
    sm_store *whole_store; /* a route uses its exchange's, which keeps to a namespace */
    const sm_stored_jobs *jobs;

    sm_thread_pool *storage; /* the threads that may wait for the stores */
    sm_runner *runner;
    sm_metrics *metrics;
    sm_spaces spaces;
    double started; /* by sm_now */
};
