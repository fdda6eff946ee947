/* What the metrics say of each namespace. Callers outside any have the empty name. Thread-safe. */
#pragma once

#include "server/base/caller.h"
#include "server/store/store.h"

enum { SM_STATUSES = 600 };

typedef struct sm_space_figures {
    char name[SM_LONGEST_NAMESPACE + 1];
    _Atomic uint64_t requests[SM_STATUSES];
    _Atomic uint64_t microseconds; /* that its jobs have had a thread for */
    _Atomic int64_t stored;        /* bytes, as of the last survey */
    int64_t surveyed;              /* the surveying thread's own */
    struct sm_space_figures *next;
} sm_space_figures;

/* A list that only grows, and is empty when it is all zero. Only the file of keys and the store
 * supply names. */
typedef struct {
    sm_space_figures *_Atomic first;
} sm_spaces;

/* Adds the namespace if it is new. NULL without memory. */
sm_space_figures *sm_figures_of(sm_spaces *spaces, const char *name);

/* Reads what each namespace has stored. It blocks, and is for one thread. */
void sm_spaces_survey(sm_spaces *spaces, const sm_store *store);

void sm_spaces_clear(sm_spaces *spaces);
