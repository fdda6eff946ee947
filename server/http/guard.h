/* Who may make a request: keys, and what keeps other sites' pages away from a daemon without them.
 */
#pragma once

#include "server/http/router.h"

/* Checks the spelling of `cors_origins`, and of `allowed_hosts`. */
bool sm_check_origins(const sm_settings *settings, sm_error *error);

/* Adds the reply's CORS headers. Returns whether this was a preflight, which is then answered. */
bool sm_meet_origin(sm_exchange *exchange);

/* Sets the exchange's caller, or fills in the reply. */
bool sm_let_in(sm_exchange *exchange, const sm_route *route);
