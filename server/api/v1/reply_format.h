/* The parameters that shape any operation's reply, and the choice of its format. */
#pragma once

#include "server/pipeline/job.h"

/* Their places in sm_reply_params. Those from SM_EMBED on are for a whole request, and not for one
 * picture. */
enum {
    SM_FORMAT,
    SM_QUALITY,
    SM_COMPRESSION,
    SM_SUBSAMPLING,
    SM_PROGRESSIVE,
    SM_BITS,
    SM_DPI,
    SM_COLOUR,
    SM_EMBED,
    SM_PAGE
};

extern const sm_param sm_reply_params[];

/* What the arguments say of a picture. Its codec is NULL if they name none. */
sm_delivery sm_stated_delivery(const sm_args *reply);

/* Fails if a picture cannot be written so. */
bool sm_check_delivery(const sm_delivery *delivery, sm_shape shape, sm_error *error);

/* The kind of reply that the arguments ask for; `otherwise` if they leave it open. */
bool sm_stated_reply(const sm_args *reply, sm_reply_kind otherwise, sm_reply_kind *kind,
                     sm_error *error);

/* The best format for a picture that an Accept header allows; NULL for JSON, which wins a tie for
 * an operation that `measures`. */
const sm_codec *sm_negotiate(const char *accept, sm_shape shape, bool measures);

/* Once a job's nodes are planned: gives it its kind of reply, and each output its format. A job
 * without `outputs` gets its last step's picture as one, unless only JSON is wanted. */
bool sm_choose_formats(sm_job *job, const sm_args *reply, const char *accept);
