/* The handlers of /v1, but for stored jobs, and those that say how the daemon is doing. */
#pragma once

#include "server/api/common/context.h"

sm_handler sm_handle_op, sm_handle_pipeline, sm_list_ops, sm_describe_op;
sm_handler sm_list_libraries, sm_get_library, sm_put_library, sm_delete_library;
sm_handler sm_list_tiles, sm_add_tiles, sm_get_tile, sm_delete_tile;
sm_handler sm_list_collections, sm_get_collection, sm_put_collection, sm_delete_collection;
sm_handler sm_list_images, sm_add_images, sm_get_image, sm_put_image, sm_delete_image;
sm_handler sm_list_devices, sm_report_metrics, sm_report_health, sm_report_readiness;

/* The operation that the subject names. With none, the reply is filled in. */
const sm_op *sm_subject_op(sm_exchange *exchange);
