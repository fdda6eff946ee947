/* A job: files in, one operation, a picture and a result out.
 *
 * This is what a job does, stage by stage. The scheduler decides when and on which thread. A stage
 * that fails leaves the reason in `error`. */
#pragma once

#include "kernels/op.h"
#include "server/codecs/codec.h"

typedef enum { SM_QUEUE, SM_DECODE, SM_RUN, SM_ENCODE, SM_STAGE_COUNT } sm_stage;

extern const char *const sm_stage_names[SM_STAGE_COUNT];

typedef struct {
    sm_bytes file; /* borrowed; `data` is NULL for an input that wasn't sent */
    sm_header header;
    sm_image pixels; /* once decoded on the host */
    sm_error error;  /* its own, since inputs are decoded side by side */
} sm_job_input;

typedef struct {
    /* What is asked for. */
    sm_call call;
    sm_job_input inputs[SM_INPUT_COUNT];
    const sm_codec *codec; /* of the picture; NULL if only the result is wanted */
    sm_encoding encoding;

    sm_image output; /* on the host, while it waits to be encoded there */

    /* What comes of it. */
    sm_error error;
    sm_buffer picture;
    struct json_t *result;
    double milliseconds[SM_STAGE_COUNT];
} sm_job;

typedef struct {
    size_t host, device;
} sm_memory;

void sm_job_init(sm_job *job, const sm_op *op);
void sm_job_clear(sm_job *job);

/* Reads the inputs' headers and plans the call. No pixel is decoded. */
bool sm_job_plan(sm_job *job, size_t max_pixels);

/* The most memory that a planned job takes on a back end. */
sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend);

/* On the host. */
bool sm_job_decode(sm_job *job);

/* On a lane, which it leaves idle and empty. */
bool sm_job_run(sm_job *job, sm_lane *lane);

/* On the host, if the run has left an `output`. */
bool sm_job_encode(sm_job *job);
