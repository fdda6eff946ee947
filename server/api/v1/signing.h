/* The ingest of a collection's pictures. Each is decoded and signed by an ordinary job, so it runs
 * on a device, within the memory that is planned for it, and in turn with other requests. */
#pragma once

#include "server/api/common/context.h"
#include "server/collections/ingest.h"

/* As sm_ingest_open. Its calls wait for the jobs. */
sm_ingest *sm_ingest_images(sm_exchange *exchange, sm_error *error);
