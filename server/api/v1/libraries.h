/* What the routes that touch libraries and collections share. */
#pragma once

#include "server/http/exchange.h"

/* `noun` says which of the two it names. */
bool sm_check_set_name(const char *noun, const char *name, sm_error *error);
