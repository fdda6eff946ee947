#pragma once

#include "server/http/router.h"

/* Every route; ends with a NULL path. */
extern const sm_route sm_routes[];
