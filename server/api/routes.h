#pragma once

#include "server/http/exchange.h"

/* Who may use a route: anybody, any key, or one that is not read-only. */
typedef enum { SM_READS, SM_WRITES, SM_PUBLIC } sm_access;

typedef struct {
    const char *method;
    const char *path; /* a star stands for one segment */
    sm_handler *handler;
    sm_access access;
    bool takes_archives; /* so its body is spooled, and may be as large as max_archive */
} sm_route;

/* Ends with a NULL path. */
extern const sm_route sm_routes[];

/* Fails if a route has more stars than an exchange has subjects. */
bool sm_check_routes(sm_error *error);

/* The route for an exchange's method and path, whose `subjects` it sets. With none, the reply is
 * filled in. */
const sm_route *sm_find_route(sm_exchange *exchange);

/* The operation that the subject names. With none, the reply is filled in. */
const sm_op *sm_subject_op(sm_exchange *exchange);

sm_handler sm_handle_op, sm_handle_pipeline, sm_list_ops, sm_describe_op, sm_describe_api;
sm_handler sm_list_libraries, sm_get_library, sm_put_library, sm_delete_library;
sm_handler sm_list_tiles, sm_add_tiles, sm_get_tile, sm_delete_tile;
sm_handler sm_get_job, sm_get_result, sm_delete_job;
sm_handler sm_list_devices, sm_report_metrics, sm_report_health, sm_report_readiness;
sm_handler sm_serve_page, sm_serve_asset;
