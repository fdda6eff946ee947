/* What the routes that touch tile libraries share. */
#pragma once

#include "server/http/exchange.h"

bool sm_check_library_name(const char *name, sm_error *error);

/* Gives a bound job its tiles: the library that it names, or a private one of those in the form,
 * which is then the caller's to close. It blocks. A failure is left in the job. */
bool sm_find_tiles(const sm_service *service, const sm_form *form, sm_job *job,
                   sm_store **private_store);

/* Whether that has files to decode. */
bool sm_form_has_tiles(const sm_form *form);
