/* The tiles of the steps that take them: a library's, or ones that are sent along. */
#pragma once

#include "server/api/common/context.h"
#include "server/api/common/form.h"

/* A private store, if there is one, and what it counts for among the spooled bytes. */
typedef struct {
    sm_store *store;
    size_t size;
} sm_sent_tiles;

/* Gives each step that takes tiles its set. It blocks, unless there is no such step. A failure is
 * left in the job. Drop `sent` either way. */
bool sm_find_tiles(const sm_exchange *exchange, const sm_form *form, sm_job *job,
                   sm_sent_tiles *sent);
void sm_drop_tiles(const sm_exchange *exchange, const sm_sent_tiles *sent);

/* Whether finding them has files to decode. */
bool sm_form_has_tiles(const sm_form *form);
