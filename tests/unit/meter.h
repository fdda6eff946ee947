/* Measures one job from outside: the memory that it takes, and how often it checks its cancel
 * token. The linker sends those looks here. */
#pragma once

#include "server/pipeline/plan.h"

typedef struct {
    sm_memory memory; /* the peaks: of resident pages, a codec's child included; and of the lane's
                         blocks */
    double elapsed;   /* milliseconds */

    /* The longest time without a look, plus that from the first look which found the token fired to
     * the end. */
    double delay;
} reading;

/* With `on_cpu`, the process has one thread, time is that thread's, and resident memory is read. */
void meter_start(sm_lane *lane, bool on_cpu);
reading meter_stop(void);
