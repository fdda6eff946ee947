/* Watches a lane's memory: every block starts out as noise, between two guards of known bytes. */
#pragma once

#include "kernels/runtime/lane.h"

typedef struct {
    size_t held, peak; /* bytes */
    bool breached;     /* a freed block's guard had been written */
} guard_report;

extern guard_report guarded;

/* Starts watching a lane that holds no blocks. SMALTI_TEST_GUARD=0 leaves the guards out, so that
 * a sanitizer sees stray reads too. */
void guard_lane(sm_lane *lane);
