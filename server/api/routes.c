#include "server/api/routes.h"

#include "server/api/async/jobs.h"
#include "server/api/openapi/openapi.h"
#include "server/api/page.h"
#include "server/api/v1/handlers.h"

const sm_route sm_routes[] = {
    {"POST", "/v1/ops/*", sm_handle_op, .access = SM_READS},
    {"POST", "/v1/pipeline", sm_handle_pipeline, .access = SM_READS},
    {"GET", "/v1/ops/*", sm_describe_op, .access = SM_READS},
    {"GET", "/v1/ops", sm_list_ops, .access = SM_READS},
    {"GET", "/v1/libraries", sm_list_libraries, .access = SM_READS},
    {"GET", "/v1/libraries/*", sm_get_library, .access = SM_READS},
    {"PUT", "/v1/libraries/*", sm_put_library, .access = SM_WRITES},
    {"DELETE", "/v1/libraries/*", sm_delete_library, .access = SM_WRITES},
    {"GET", "/v1/libraries/*/tiles", sm_list_tiles, .access = SM_READS},
    {"POST", "/v1/libraries/*/tiles", sm_add_tiles, SM_WRITES, .takes_archives = true},
    {"GET", "/v1/libraries/*/tiles/*", sm_get_tile, .access = SM_READS},
    {"DELETE", "/v1/libraries/*/tiles/*", sm_delete_tile, .access = SM_WRITES},
    {"GET", "/v1/collections", sm_list_collections, .access = SM_READS},
    {"GET", "/v1/collections/*", sm_get_collection, .access = SM_READS},
    {"PUT", "/v1/collections/*", sm_put_collection, .access = SM_WRITES},
    {"DELETE", "/v1/collections/*", sm_delete_collection, .access = SM_WRITES},
    {"GET", "/v1/collections/*/images", sm_list_images, .access = SM_READS},
    {"POST", "/v1/collections/*/images", sm_add_images, SM_WRITES, .takes_archives = true},
    {"GET", "/v1/collections/*/images/**", sm_get_image, .access = SM_READS},
    {"PUT", "/v1/collections/*/images/**", sm_put_image, .access = SM_WRITES},
    {"DELETE", "/v1/collections/*/images/**", sm_delete_image, .access = SM_WRITES},
    {"GET", "/v1/jobs/*", sm_get_job, .access = SM_READS},
    {"DELETE", "/v1/jobs/*", sm_delete_job, .access = SM_READS},
    {"GET", "/v1/jobs/*/result", sm_get_result, .access = SM_READS},
    {"GET", "/metrics", sm_report_metrics, .access = SM_READS},
    {"GET", "/v1/devices", sm_list_devices, .access = SM_READS},
    {"GET", "/healthz", sm_report_health, .access = SM_PUBLIC},
    {"GET", "/readyz", sm_report_readiness, .access = SM_PUBLIC},
    {"GET", "/openapi.json", sm_describe_api, .access = SM_PUBLIC},
    {"GET", "/", sm_serve_page, .access = SM_PUBLIC},
    {"GET", "/web/*", sm_serve_asset, .access = SM_PUBLIC},
    {0},
};
