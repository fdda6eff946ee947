/* What the routes that touch tile libraries share. */
#pragma once

#include "server/http/exchange.h"

bool sm_check_library_name(const char *name, sm_error *error);
