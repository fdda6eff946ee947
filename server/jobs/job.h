/* A job: files in, one operation, a picture and a result out.
 *
 * This is what a job does, stage by stage. The scheduler decides when and on which thread. A stage
 * that fails leaves the reason in `error`. */
#pragma once

#include "kernels/op.h"
#include "server/codecs/codec.h"
#include "server/store/store.h"

typedef enum { SM_QUEUE, SM_DECODE, SM_RUN, SM_ENCODE, SM_STAGE_COUNT } sm_stage;

typedef struct {
    sm_bytes file; /* borrowed; `data` is NULL for an input that wasn't sent */
    sm_header header;
    bool converts;    /* to sRGB, which the host does */
    bool on_device;   /* it is to be, or was, decoded there */
    sm_buffer parcel; /* while that goes on */
    sm_image pixels;  /* once decoded on the host */
    sm_error error;   /* its own, since inputs are decoded side by side */
} sm_job_input;

typedef struct {
    /* What is asked for. */
    sm_call call;
    sm_job_input inputs[SM_INPUT_COUNT];
    sm_store *store; /* with the tiles, if it takes any */
    const char *library;
    const sm_codec *codec; /* of the picture; NULL if only the result is wanted */
    sm_encoding encoding;

    bool encodes_on_device;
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

/* Once its codec is chosen, which says whether a drawing is made. */
bool sm_job_check_output(sm_job *job, size_t max_pixels);

/* The most memory that a planned job takes on a back end. */
sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend);

/* Gives the back end's device as much of the decoding and encoding as it can do. */
void sm_job_route(sm_job *job, const sm_backend *backend);

/* The stage that comes next: SM_DECODE and SM_ENCODE are for the host, SM_RUN for a lane, and
 * SM_STAGE_COUNT says that the job has ended. A run may be followed by SM_DECODE and a second run,
 * if the device has declined an input. */
sm_stage sm_job_next(const sm_job *job);

void sm_job_decode(sm_job *job);

/* Leaves the lane idle and empty. */
void sm_job_run(sm_job *job, sm_lane *lane, double deadline);

void sm_job_encode(sm_job *job);
