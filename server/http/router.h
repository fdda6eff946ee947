/* Finds a request's route in the application's table. */
#pragma once

#include "server/http/exchange.h"

/* Who may use a route: anybody, any key, or one that is not read-only. */
typedef enum { SM_READS, SM_WRITES, SM_PUBLIC } sm_access;

struct sm_route {
    const char *method;
    const char *path; /* a star stands for one segment, and two at the end for all the rest */
    sm_handler *handler;
    sm_access access;
    bool takes_archives;  /* so its body is spooled, and may be as large as max_archive */
    bool waits;           /* for room, where others are refused: its clients never try again */
    bool takes_plain_key; /* as API-Key or ?key= */
};

/* Fails if a route has more stars than an exchange has subjects. */
bool sm_check_routes(const sm_route *routes, sm_error *error);

/* The route for an exchange's method and path, whose `subjects` it sets. With none, the reply is
 * filled in. */
const sm_route *sm_find_route(sm_exchange *exchange);
