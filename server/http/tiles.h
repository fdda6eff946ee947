/* The tiles of the steps that take them: a library's, or ones that are sent along. */
#pragma once

#include "server/http/exchange.h"

/* Sent ones go into a private store, which is then the caller's to close. It blocks, unless no step
 * takes tiles. A failure is left in the job. */
bool sm_find_tiles(const sm_exchange *exchange, const sm_form *form, sm_job *job,
                   sm_store **private_store);

/* Whether that has files to decode. */
bool sm_form_has_tiles(const sm_form *form);
