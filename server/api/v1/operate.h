/* The way from a request to a job, and from the finished job to a reply. An API that has its own
 * words for a job supplies the three steps that differ. */
#pragma once

#include "server/api/common/context.h"
#include "server/api/common/form.h"

/* The first two leave a failure in the job. */
typedef struct {
    /* Gives the job its files. It must not wait. */
    bool (*bind)(sm_form *form, sm_job *job);

    /* Gives it its nodes, and plans it. */
    bool (*plan)(const sm_exchange *exchange, const sm_form *form, sm_job *job);

    /* Adds to the reply that /v1 would give for a job that has succeeded, or replaces it. */
    void (*amend)(sm_exchange *exchange, const sm_job *job);
} sm_dialect;

void sm_operate_in(sm_exchange *exchange, const sm_dialect *dialect);
