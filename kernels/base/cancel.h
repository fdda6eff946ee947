/* A cancel token is what a piece of work shares with those who wait for it: its deadline, a way to
 * stop it, and its progress. It fires at the deadline, or when it is told to. Once it has been
 * started, any thread may call anything. NULL is a token that never fires. */
#pragma once

#include "kernels/base/error.h"

SM_BEGIN_C

typedef struct {
    double deadline, allowed; /* by sm_now, and in milliseconds */
    const char *setting;      /* that allows them */
    int stopped, progress;
    double from, span; /* the part that is under way */
} sm_cancel_token;

void sm_cancel_after(sm_cancel_token *cancel, double milliseconds, const char *setting);

/* For SM_CLIENT_LEFT, SM_CANCELLED or SM_NOT_READY. */
void sm_cancel_now(sm_cancel_token *cancel, sm_code why);

bool sm_is_cancelled(const sm_cancel_token *cancel);

/* Fails with the reason if the token has fired. */
bool sm_cancel_check(const sm_cancel_token *cancel, sm_error *error);

/* For the worker alone: which fractions of the whole its next part lies between, and how much of
 * that part is done. Progress never falls. */
void sm_progress_focus(sm_cancel_token *cancel, double from, double to);
void sm_progress_report(sm_cancel_token *cancel, double fraction);

/* In thousandths. */
int sm_progress(const sm_cancel_token *cancel);

SM_END_C
