/* A machine for the real scheduler to run on: its clock, devices, pools and jobs are simulated, in
 * steps of a millisecond. Sizes are in MiB, and times in milliseconds since sim_open, from 1. */
#pragma once

#include "server/scheduler/scheduler.h"

enum { SIM_PATROL = 50, SIM_DEVICE_TIMEOUT = 8000 };

typedef struct {
    int devices, streams;
    size_t host, device;
    bool integrated;
} sim_machine;

typedef struct {
    sm_job job; /* first, so that a job is its sim_job */
    const sm_caller *caller;
    size_t host, device;
    size_t host_after; /* what its run shows that it needs, if that is more */
    double work;
    int milliseconds, launch; /* on the device in all; and in each call, if it makes several */
    bool yields;              /* it gets nowhere while the device has other work */
    int timeout;              /* 0 for none */

    int began, ended; /* 0 until then */
    int ran;
    bool finished;
    sm_cancel_token cancel;
    sm_queue_entry entry;
} sim_job;

extern sm_scheduler *sim_scheduler;

void sim_open(sim_machine which);

/* Frees the jobs too. It may be called twice. */
void sim_close(void);

sim_job *sim_submit(sim_job job);
void sim_pass(int milliseconds);

/* Moves the clock while nothing runs, as SIGSTOP does. */
void sim_freeze(int milliseconds);
