/* A job: files in, a graph of operations, and pictures and results out.
 *
 * The graph is flat. Its nodes lie in an array in running order, and its values, which are
 * pictures, in another: first one for each file, and then one for each node's output. A node holds
 * the indices of its inputs, and a value the count of its uses. One operation is a graph of one
 * node.
 *
 *     job.h    files, nodes and outputs are added, as the request states them
 *     link.h   names become indices
 *     plan.h   shapes, colour and memory are worked out from the files' headers
 *     run.h    the stages, which the scheduler calls
 *
 * Whatever fails leaves the reason in the job's `error`. */
#pragma once

#include "kernels/codecs/colour/transform.h"
#include "kernels/runtime/cache.h"
#include "kernels/runtime/op.h"
#include "server/codecs/codec.h"
#include "server/codecs/zip.h"

enum { SM_MOST_OUTPUTS = 16, SM_LONGEST_NAME = 128 /* bytes */ };
enum { SM_NO_VALUE = -1 };

typedef enum { SM_QUEUE, SM_DECODE, SM_RUN, SM_ENCODE, SM_STAGE_COUNT } sm_stage;

/* Of a file that comes from a collection. The device may have its pixels already. */
typedef struct {
    const char *path; /* borrowed; NULL for an uploaded file */
    sm_buffer file;   /* its maker's to free */
    sm_cache_key key;
    bool is_uncached; /* a lane has looked */
    sm_cached *entry; /* while the job runs */
} sm_stored_file;

/* An uploaded file. One that nothing uses is never read. */
typedef struct {
    const char *name, *alias;             /* borrowed; the second may be NULL */
    sm_bytes bytes;                       /* borrowed */
    sm_header header;                     /* its codec is NULL until it has been read */
    bool is_described;                    /* a step tells of it, from its header alone */
    bool converts;                        /* to sRGB, once it is on the lane */
    const sm_colour_transform *transform; /* for that, while the job runs */
    bool on_device;                       /* it is to be, or was, decoded there */
    bool on_host;                         /* the host has decoded it */
    sm_image pixels;                      /* from that, until their last use */
    sm_error error;                       /* its own, since files are decoded side by side */
    sm_stored_file stored;
} sm_job_file;

/* A picture in the graph. */
typedef struct {
    sm_shape shape;
    int uses; /* by nodes and outputs */

    /* The file whose profile and resolution it has: where its chain of first inputs begins. */
    int origin;
    bool is_transposed; /* from that file's upright picture */
    uint64_t sources;   /* a bit for each file whose colours are in it */
    bool is_data;       /* an operation has made numbers of it, which no profile describes */

    sm_image image; /* on the lane, while the job runs */
} sm_job_value;

/* Where a node's stored set comes from. `open` blocks, and gives a view or NULL. */
typedef struct {
    sm_stored_set *(*open)(void *store, const char *name, sm_error *error);
    void *store;
    const char *name;
} sm_set_source;

/* One use of an operation. A step with `both` is two nodes: itself, and then its twin, which does
 * the same to `other`. The strings are from malloc, or NULL. */
typedef struct {
    sm_call call;
    int step; /* from 1 */
    bool is_twin;
    char *texts[SM_MAX_PARAMS];        /* of its arguments, where those have no other owner */
    char *input_names[SM_CALL_IMAGES]; /* of the pictures that the step asks for */
    char *name;                        /* of its own picture */
    bool has_reference;                /* the name of its `other` is a stored picture's path */
    sm_set_source set;

    int inputs[SM_CALL_IMAGES]; /* values, or SM_NO_VALUE */
    bool frees[SM_CALL_IMAGES]; /* that is the last use of the value */
    struct json_t *result;
} sm_job_node;

/* How a picture is to be written. */
typedef struct {
    const sm_codec *codec;
    sm_encoding encoding;
    enum { SM_CONVERT_IF_NEEDED, SM_CONVERT_ALWAYS, SM_CONVERT_NEVER } colour;
} sm_delivery;

/* A picture of the reply. */
typedef struct {
    char *name; /* from malloc; NULL for the one picture of a reply without `outputs` */
    int value;
    sm_delivery delivery;

    sm_bytes profile;                     /* from which it is converted to sRGB; mostly empty */
    const sm_colour_transform *transform; /* for that, while the job runs */
    bool drops_band;                      /* which its format would take for alpha */
    bool on_device;                       /* it is to be, or was, encoded there */
    sm_image pixels;                      /* on the host, while they wait to be encoded there */
    sm_buffer file;
    sm_error error; /* its own, since outputs are encoded side by side */
} sm_job_output;

/* All but the first hold the steps' whole results, and a copy of each output's file. */
typedef enum {
    SM_PICTURE_REPLY,
    SM_JSON_REPLY,
    SM_MULTIPART_REPLY,
    SM_ZIP_REPLY,
    SM_PYRAMID_REPLY
} sm_reply_kind;

/* Which of a device's codecs a job uses. Each choice needs less of its memory than the one before.
 */
typedef enum { SM_ALL_CODECS, SM_ONLY_ENCODERS, SM_NO_CODECS } sm_device_codecs;

typedef struct {
    const char *name;
    int value;
} sm_job_name;

/* All zero is an empty job. */
typedef struct {
    sm_job_file *files;
    sm_job_node *nodes;
    sm_job_output *outputs;
    int file_count, node_count, output_count;
    int page;         /* of each file that has several, from 0 */
    bool is_pipeline; /* so its errors and its reply name the steps */
    sm_reply_kind reply;
    struct {
        sm_encoding encoding;
        sm_zip *zip;
    } pyramid; /* for that kind of reply, which has no outputs */

    /* Once it is linked. The names stand as they do after the last step. */
    sm_job_value *values;
    sm_job_name *names;
    int name_count;

    const sm_backend *backend; /* that it has been routed to */
    sm_device_codecs device_codecs;
    bool has_slow_codec; /* which may take long even for a small picture */
    double work;         /* its nodes' and its codecs', together */
    sm_error error;
    double milliseconds[SM_STAGE_COUNT];
} sm_job;

/* Each pointer holds until the next of its kind is added; NULL is a failure. A node without
 * `is_twin` begins a new step. An output takes a copy of `name`, which may be NULL. */
sm_job_file *sm_job_add_file(sm_job *job, const char *name, sm_bytes bytes);
sm_job_node *sm_job_add_node(sm_job *job, const sm_op *op, bool is_twin);
sm_job_output *sm_job_add_output(sm_job *job, const char *name, int value);

/* Frees what a run has made, so that it can run again. */
void sm_job_discard_run(sm_job *job);
void sm_job_clear(sm_job *job);

/* The index of the value that a node makes. */
static inline int sm_value_of(const sm_job *job, const sm_job_node *node) {
    return job->file_count + (int)(node - job->nodes);
}

/* The node of the last step. */
static inline sm_job_node *sm_job_last(const sm_job *job) {
    sm_job_node *last = &job->nodes[job->node_count - 1];
    return last - last->is_twin;
}

/* Whether a planned job decodes its file with this index. */
static inline bool sm_job_uses_file(const sm_job *job, int file) {
    return job->values[file].uses > 0;
}

/* Whether any node reads a stored set of this kind. */
bool sm_job_takes(const sm_job *job, const sm_set_kind *kind);

/* The shape of the last step's picture; or, if that only measures, of the one that it measures. */
sm_shape sm_job_shape(const sm_job *job);

/* These make an error say where it arose, and are false. The last two take it from the file or the
 * output. */
bool sm_job_blame(const sm_job *job, const sm_job_node *node, sm_error *error);
bool sm_job_blame_file(sm_job *job, const sm_job_file *file);
bool sm_job_blame_output(sm_job *job, const sm_job_output *output);
