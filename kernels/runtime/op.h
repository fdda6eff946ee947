/* An operation is declared once, as an sm_op. Validation, the listing at /v1/ops, OpenAPI, the
 * reference in docs/, the warm-up and the harness that holds CUDA against C all work from that
 * declaration. */
#pragma once

#include "kernels/base/host.h"
#include "kernels/runtime/cache.h"
#include "kernels/runtime/param.h"
#include "kernels/runtime/stored_set.h"

SM_BEGIN_C

struct json_t;

/* A call's images. An operation declares up to SM_MAX_INPUTS, of which the first is always `image`.
 * One that measures may also be given a canvas, `draw`, to draw its result on. */
enum { SM_IMAGE, SM_MAX_INPUTS = 4, SM_CANVAS = SM_MAX_INPUTS, SM_CALL_IMAGES };

typedef struct {
    const char *name; /* NULL for a place that the operation leaves empty */
    const char *help;
    bool required;
    bool is_mask;      /* only where it is black counts, so its colours are never converted */
    const char *needs; /* NAME=VALUE, without which the operation does not take it; or NULL */
} sm_input;

/* A value in an operation's result. A table of these ends with a NULL name. */
typedef struct sm_field sm_field;
struct sm_field {
    const char *name; /* a member's; or what clients may call an array's objects */
    const char *type; /* JSON's: integer, number, boolean, string, array or object */
    const char *help;
    const char *const *choices; /* of a string, if they are known; ends with NULL */
    const sm_field *members;    /* of an object: a table */
    const sm_field *items;      /* of an array: what each is */
    const char *or_type;        /* a scalar type that a parameter can ask for in its place */
    int length;                 /* of an array, if that is fixed */
    bool nullable, optional;    /* it may be null; it may be left out */
};

/* For `items`, in a table at file scope. */
#define SM_EACH(...) (&(const sm_field){__VA_ARGS__})

/* The members of a rectangle. */
extern const sm_field sm_box_members[];

typedef struct sm_op sm_op;

/* What the file says that a picture comes from. Texts are ASCII, and NULL or empty if unknown. */
typedef struct {
    const char *format;
    int frames, orientation;
    double dpi[2]; /* 0 if unknown */
    const char *taken, *camera;
    char profile[64];
} sm_file_facts;

/* One use of an operation. */
typedef struct {
    const sm_op *op;
    sm_args args;
    sm_image inputs[SM_CALL_IMAGES]; /* absent ones have a width of 0 */
    int set_size;                    /* the items of its stored set, when planning; */
    sm_stored_set *set;              /* and the set, of that size, when running */
    bool result_only;                /* the output won't be looked at */
    bool scalars_only;               /* the result's long members won't be looked at */
    sm_image output;
    bool transposes;     /* by its plan: the output's rows are the image's columns */
    bool makes_data;     /* by its plan: as an operation's, for this call alone */
    bool shapes_suffice; /* by its plan: its result needs no pixels */
    sm_file_facts file;  /* for an operation that `describes_file` */

    /* When running: what a device's cache knows each stored picture by. Others have no owner. */
    sm_cache_key cache_keys[SM_CALL_IMAGES];

    /* A plan may say that a copy of its image would do, down to this size. If a decoder makes one,
     * the call is planned again, with what the image was in `original`. */
    int least_width, least_height;
    struct {
        sm_shape shape;
        int halvings, orientation; /* each halving rounds up the sides as they are stored */
    } original;

    /* The plan's estimates. None may leave out `work`. */
    size_t scratch;      /* the most that a run takes from its lane */
    size_t host_scratch; /* and on the host, its measurements included */
    size_t text;         /* its result's long members as JSON; a run corrects this */
    double work;         /* roughly, in bytes passed over: a nanosecond of one core each, or less */

    void *measurements; /* from sm_host_alloc; whole after the lane's next wait */
} sm_call;

struct sm_op {
    const char *name;
    const char *summary;
    sm_input inputs[SM_MAX_INPUTS];
    const sm_set_kind *set_kind; /* of the stored set that it reads; NULL for none */
    const sm_param *params;
    const sm_field *result;      /* NULL: none */
    const char *const *examples; /* parameter lists that between them reach every kernel */
    int variant;                 /* tells apart operations that share their functions */
    bool measures;               /* its result is what counts, and its output only shows that */
    bool makes_data;             /* its output is no picture, so no profile describes it */
    bool ignores_profiles;       /* it compares stored numbers, whatever colours they stand for */
    bool wants_srgb;             /* its inputs are to be converted, and its output has no profile */
    bool describes_file;         /* its calls are told of their image's */
    bool draws_on_demand;        /* for `result_only`, its output has no pixels */

    /* Checks the arguments against each other and the inputs' shapes, and sets the output's shape
     * and the estimates. It sees no pixels. */
    bool (*plan)(sm_call *call, sm_error *error);

    /* Queues the work that fills the output. Failure is left in the lane. */
    void (*run[SM_BACKEND_COUNT])(sm_call *call, sm_lane *lane);

    /* Makes the result from the measurements. NULL when there is no result. */
    struct json_t *(*report)(const sm_call *call);

    /* Appends the result's long members as JSON text, each after a comma; false if memory has run
     * out or the cancel token has fired. May be NULL. */
    bool (*list)(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to);
};

/* The name of a call's image, or NULL if the operation takes none in that place. */
const char *sm_input_name(const sm_op *op, int input);

/* The place of the image with this name, or -1. */
int sm_input_find(const sm_op *op, const char *name);

/* A call goes: init, set arguments and input shapes, plan, set input pixels, run, wait for the
 * lane, report, clear. */
void sm_call_init(sm_call *call, const sm_op *op);
bool sm_call_plan(sm_call *call, sm_error *error);

/* Allocates the output on the lane unless the caller has, and frees the scratch afterwards. */
bool sm_call_run(sm_call *call, sm_lane *lane);

/* A new JSON object, or NULL when memory has run out. */
struct json_t *sm_call_report(const sm_call *call);

/* Appends the whole result as JSON: `report`, which is from sm_call_report, and the long members.
 */
bool sm_call_write(const sm_call *call, const struct json_t *report, const sm_cancel_token *cancel,
                   sm_buffer *to);

void sm_call_clear(sm_call *call);

/* For a `plan` that needs colours: u8 or u16, and grey or RGB with or without alpha. */
bool sm_check_picture(sm_shape shape, const char *name, sm_error *error);

/* For a `plan` that can make a picture grey: of any type, with one colour or three. */
bool sm_check_greyable(sm_shape shape, const char *name, sm_error *error);

/* For a `plan` with the parameter `sizes`: that `image` and `other` are of one size, or `padded`.
 */
bool sm_check_sizes(sm_shape image, sm_shape other, bool padded, sm_error *error);

/* For a `run`: gives the call a block for its measurements, or NULL if the lane has failed. */
void *sm_call_make_measurements(sm_call *call, sm_lane *lane, size_t size);

/* For a `run`: queues the copy of its measurements from the lane to the host. */
void sm_call_fetch_measurements(sm_call *call, sm_lane *lane, const void *measurements,
                                size_t size);

/* For a `list`'s loop: whether to go on to item `index`. It checks the cancel token only now and
 * then.
 */
static inline bool sm_may_list(const sm_cancel_token *cancel, size_t index) {
    return index % 1024 != 1023 || !sm_is_cancelled(cancel);
}

/* For a `plan`: the work of going over the inputs and the output so many times. */
double sm_call_passes(const sm_call *call, double passes);

static inline bool sm_call_draws(const sm_call *call) {
    return !call->result_only || !call->op->draws_on_demand;
}

static inline bool sm_call_needs_no_pixels(const sm_call *call) {
    return call->result_only && call->shapes_suffice;
}

static inline bool sm_call_has(const sm_call *call, int input) {
    return call->inputs[input].shape.width > 0;
}

/* The picture that an operation that measures draws on. */
static inline const sm_image *sm_call_canvas(const sm_call *call) {
    return &call->inputs[sm_call_has(call, SM_CANVAS) ? SM_CANVAS : SM_IMAGE];
}

SM_END_C
