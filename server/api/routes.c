#include "server/api/routes.h"

#include "server/api/async/jobs.h"
#include "server/api/openapi/openapi.h"
#include "server/api/page.h"
#include "server/api/v1/handlers.h"

const sm_route sm_routes[] = {
    {"POST", "/v1/ops/*", sm_handle_op, SM_READS, false},
    {"POST", "/v1/pipeline", sm_handle_pipeline, SM_READS, false},
    {"GET", "/v1/ops/*", sm_describe_op, SM_READS, false},
    {"GET", "/v1/ops", sm_list_ops, SM_READS, false},
    {"GET", "/v1/libraries", sm_list_libraries, SM_READS, false},
    {"GET", "/v1/libraries/*", sm_get_library, SM_READS, false},
    {"PUT", "/v1/libraries/*", sm_put_library, SM_WRITES, false},
    {"DELETE", "/v1/libraries/*", sm_delete_library, SM_WRITES, false},
    {"GET", "/v1/libraries/*/tiles", sm_list_tiles, SM_READS, false},
    {"POST", "/v1/libraries/*/tiles", sm_add_tiles, SM_WRITES, true},
    {"GET", "/v1/libraries/*/tiles/*", sm_get_tile, SM_READS, false},
    {"DELETE", "/v1/libraries/*/tiles/*", sm_delete_tile, SM_WRITES, false},
    {"GET", "/v1/jobs/*", sm_get_job, SM_READS, false},
    {"DELETE", "/v1/jobs/*", sm_delete_job, SM_READS, false},
    {"GET", "/v1/jobs/*/result", sm_get_result, SM_READS, false},
    {"GET", "/metrics", sm_report_metrics, SM_READS, false},
    {"GET", "/v1/devices", sm_list_devices, SM_READS, false},
    {"GET", "/healthz", sm_report_health, SM_PUBLIC, false},
    {"GET", "/readyz", sm_report_readiness, SM_PUBLIC, false},
    {"GET", "/openapi.json", sm_describe_api, SM_PUBLIC, false},
    {"GET", "/", sm_serve_page, SM_PUBLIC, false},
    {"GET", "/web/*", sm_serve_asset, SM_PUBLIC, false},
    {0},
};
