/* The routes of imaginary (github.com/h2non/imaginary), through which Nextcloud makes its previews.
 * They lie under the prefix that the setting `imaginary` gives. */
#pragma once

#include "server/api/common/context.h"
#include "server/http/router.h"

bool sm_check_imaginary(const sm_settings *settings, sm_error *error);

/* A table from malloc with `others` and then these routes, if they are on; NULL without memory. */
sm_route *sm_with_imaginary(const sm_route *others, const sm_settings *settings);

/* Puts a problem that concerns these routes in imaginary's form. */
void sm_reword_for_imaginary(sm_exchange *exchange);
