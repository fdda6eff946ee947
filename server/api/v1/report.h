/* A finished job's JSON reply. */
#pragma once

#include "server/pipeline/job.h"

/* Appends it, with the pictures as data URLs if the job's reply is JSON. False when memory has run
 * out, or the cancel token has fired. */
bool sm_write_report(sm_buffer *to, const sm_job *job, const char *device,
                     const sm_cancel_token *cancel);

/* A JSON object without its closing brace, so that more members can follow. */
typedef struct {
    char text[96];
} sm_shape_text;
sm_shape_text sm_spell_shape(sm_shape shape);
