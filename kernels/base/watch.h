/* What a piece of work shares with those who wait for it: its deadline, a way to stop it, and how
 * far it has come. After the start any thread may call anything. NULL is a watch that is never
 * over. */
#pragma once

#include "kernels/base/error.h"

SM_BEGIN_C

typedef struct {
    double deadline, allowed; /* by sm_now, and in milliseconds */
    const char *setting;      /* that allows them */
    int stopped, progress;
    double from, span; /* the part that is under way */
} sm_watch;

void sm_watch_start(sm_watch *watch, double milliseconds, const char *setting);

/* For SM_CLIENT_LEFT, SM_CANCELLED or SM_NOT_READY. */
void sm_watch_stop(sm_watch *watch, sm_code why);

bool sm_watch_is_over(const sm_watch *watch);

/* Fails with the reason if it is over. */
bool sm_watch_check(const sm_watch *watch, sm_error *error);

/* For the worker alone: which fractions of the whole its next part lies between, and how much of
 * that part is done. Progress never falls. */
void sm_watch_focus(sm_watch *watch, double from, double to);
void sm_watch_report(sm_watch *watch, double fraction);

/* In thousandths. */
int sm_watch_progress(const sm_watch *watch);

SM_END_C
