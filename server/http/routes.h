#pragma once

#include "server/http/exchange.h"

/* The handler for an exchange's method and path, whose `subject` it sets. With none, the reply is
 * filled in. */
sm_handler *sm_route(sm_exchange *exchange);

/* The operation that the subject names. With none, the reply is filled in. */
const sm_op *sm_subject_op(sm_exchange *exchange);

sm_handler sm_handle_op, sm_list_ops, sm_describe_op;
sm_handler sm_list_devices, sm_report_health, sm_report_readiness, sm_welcome;
