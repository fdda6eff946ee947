/* A job: files in, one or more steps, a picture and results out.
 *
 * This is what a job does, stage by stage, once plan.h has planned it. The scheduler decides when
 * and on which thread. A stage that fails leaves the reason in `error`. */
#pragma once

#include "kernels/runtime/op.h"
#include "server/codecs/codec.h"
#include "server/store/store.h"

typedef enum { SM_QUEUE, SM_DECODE, SM_RUN, SM_ENCODE, SM_STAGE_COUNT } sm_stage;

typedef struct {
    sm_bytes file; /* borrowed; `data` is NULL for an input that wasn't sent */
    sm_header header;
    bool converts;         /* to sRGB, which the host does */
    bool on_device;        /* it is to be, or was, decoded there */
    sm_buffer packed_scan; /* while that goes on */
    sm_image pixels;       /* once decoded on the host */
    sm_error error;        /* its own, since inputs are decoded side by side */
} sm_job_input;

typedef struct {
    sm_call call;
    char *texts[SM_MAX_PARAMS];    /* from malloc, where its arguments have no other owner */
    bool declines[SM_INPUT_COUNT]; /* inputs that its operation could take */
    sm_store *store;               /* with the tiles, if it takes any */
    const char *library;
    struct json_t *result;
} sm_job_step;

/* How the outcome is wanted. */
typedef struct {
    bool json;
    const sm_codec *codec; /* of the picture; NULL if only the results are wanted */
    sm_encoding encoding;
    enum { SM_CONVERT_IF_NEEDED, SM_CONVERT_ALWAYS, SM_CONVERT_NEVER } colour;
} sm_delivery;

/* All zero is a job without steps. */
typedef struct {
    /* What is asked for. */
    sm_job_input inputs[SM_INPUT_COUNT];
    sm_job_step *steps;
    int step_count;
    bool is_pipeline; /* so its errors and its reply name the steps */
    sm_delivery delivery;

    double work;             /* its steps', together */
    sm_bytes output_profile; /* from which the host is to convert the output; mostly empty */
    bool drops_band;         /* from the output, whose format would take it for alpha */
    bool encodes_on_device;
    sm_image output; /* on the host, while it waits to be encoded there */

    /* What comes of it, besides the steps' results. */
    sm_error error;
    sm_buffer picture;
    double milliseconds[SM_STAGE_COUNT];
} sm_job;

/* The pointer holds until the next. NULL without memory. */
sm_job_step *sm_job_add_step(sm_job *job, const sm_op *op);
void sm_job_clear(sm_job *job);

static inline sm_job_step *sm_job_last(const sm_job *job) {
    return &job->steps[job->step_count - 1];
}

/* Whether any step does. */
bool sm_job_takes(const sm_job *job, sm_input_id input);
bool sm_job_takes_tiles(const sm_job *job);

/* Of the picture that a planned job gives; or, if it only measures, of the one that it measures. */
sm_shape sm_job_shape(const sm_job *job);

/* These make an error say where it arose, and are false. */
bool sm_job_blame(const sm_job *job, const sm_job_step *step, sm_error *error);
bool sm_job_blame_input(sm_job *job, sm_input_id input);

/* The stage that comes next: SM_DECODE and SM_ENCODE are for the host, SM_RUN for a lane, and
 * SM_STAGE_COUNT says that the job has ended. A run may be followed by SM_DECODE and a second run,
 * if the device has declined an input. */
sm_stage sm_job_next(const sm_job *job);

void sm_job_decode(sm_job *job, const sm_cancel_token *cancel);

/* Leaves the lane idle and empty. */
void sm_job_run(sm_job *job, sm_lane *lane, sm_cancel_token *cancel);

void sm_job_encode(sm_job *job, const sm_cancel_token *cancel);
