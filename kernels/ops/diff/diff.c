/* The changes between two pictures that a person would see, for visual tests. */
#include <jansson.h>

#include "kernels/base/text.h"
#include "kernels/ops/diff/clusters.h"
#include "kernels/ops/diff/ssim.h"
#include "kernels/primitives/ignore.h"
#include "kernels/primitives/pass.h"

enum { OTHER = SM_IMAGE + 1, MASK };
enum {
    THRESHOLD,
    ANTIALIASING,
    BACKGROUND,
    IGNORE,
    SIZES,
    OUTPUT,
    MAX_CHANGED,
    MAX_FRACTION,
    SSIM
};
enum { EXCUSE = 0, CHECKER = 1, PAD = 1, OVERLAY = 0 };
enum { PIXEL_WORK = 64, TEXT_OF_A_REGION = 96 };
enum { WIDEST_DISTANCE = 35215 }; /* squared, in YIQ */

static const char *const treatments[] = {"ignore", "count", NULL};
static const char *const backgrounds[] = {"white", "checker", NULL};
static const char *const sizes[] = {"equal", "pad", NULL};
static const char *const outputs[] = {"overlay", "mask", NULL};

static const sm_param params[] = {
    [THRESHOLD] = {"threshold", SM_PARAM_NUMBER, "0.1",
                   "How much two colours may differ and still count as the same: 0 notices every "
                   "change, and 1 none.",
                   .min = 0, .max = 1},
    [ANTIALIASING] = {"antialiasing", SM_PARAM_CHOICE, "ignore",
                      "Whether pixels that only smooth an edge count as changed.",
                      .choices = treatments},
    [BACKGROUND] = {"background", SM_PARAM_CHOICE, "white",
                    "What transparent pixels lie on. With checker, white differs from transparent.",
                    .choices = backgrounds},
    [IGNORE] = SM_IGNORE_PARAM,
    [SIZES] = {"sizes", SM_PARAM_CHOICE, "equal",
               "Whether the two sizes must be equal, or the smaller is padded on the right and "
               "below with transparent pixels.",
               .choices = sizes},
    [OUTPUT] =
        {"output", SM_PARAM_CHOICE, "overlay",
         "An overlay is image, faded, with changes in red and anti-aliasing in yellow. A mask "
         "is white where a pixel has changed.",
         .choices = outputs},
    [MAX_CHANGED] = {"max_changed", SM_PARAM_INTEGER,
                     .help = "The most pixels that may change for passed to be true.", .min = 0,
                     .max = INT32_MAX},
    [MAX_FRACTION] = {"max_fraction", SM_PARAM_NUMBER,
                      .help =
                          "The largest share of the pixels that may change for passed to be true.",
                      .min = 0, .max = 1},
    [SSIM] = {"ssim", SM_PARAM_BOOLEAN, "false", .help = "Measures the structural similarity too."},
    {0},
};

static const sm_field change_members[] = {
    {"x", "integer", .help = "The left edge."},
    {"y", "integer", .help = "The top edge."},
    {"width", "integer", .help = "In pixels."},
    {"height", "integer", .help = "In pixels."},
    {"changed", "integer", .help = "The number of its changed pixels."},
    {0},
};

static const sm_field result[] = {
    {"changed", "integer", .help = "Pixels that look different."},
    {"antialiased", "integer", .help = "Pixels that differ, but only in how an edge is smoothed."},
    {"fraction", "number", .help = "Changed pixels as a share of those that are not left out."},
    {"box", "object", .help = "x, y, width and height of the changed area; null if there is none.",
     .nullable = true, .members = sm_box_members},
    {"ssim", "number",
     .help = "The structural similarity, which is 1 for equal pictures. Null without ssim=true, or "
             "if a side is under 11 pixels.",
     .nullable = true},
    {"passed", "boolean",
     .help = "Whether the changes are within max_changed and max_fraction. If neither is given, "
             "whether no pixel has changed."},
    {"regions", "array",
     .help = "x, y, width, height and changed of up to 1,000 groups of nearby changes, the largest "
             "first.",
     .items = SM_EACH("change", "object", .members = change_members)},
    {0},
};

static const char *const examples[] = {
    "ssim&ignore=2,1,9,4", "sizes=pad&background=checker&output=mask&threshold=0", NULL};

typedef struct {
    double ssim;
    sm_clusters changes;
} measurements;

SM_PASS(pack_pixels, sm_pack_pixels, sm_comparison)
SM_PASS(judge_pixels, sm_judge_pixel, sm_comparison)
SM_PASS(tally_squares, sm_tally_square, sm_comparison)

static sm_cells squares_of(sm_shape shape) {
    return (sm_cells){SM_CEIL_DIV(shape.width, SM_TALLY_SIDE),
                      SM_CEIL_DIV(shape.height, SM_TALLY_SIDE), 2 * SM_TALLY_SIDE * SM_TALLY_SIDE};
}

static size_t count_of(sm_cells cells) {
    return (size_t)cells.columns * cells.rows;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    const sm_shape a = call->inputs[SM_IMAGE].shape, b = call->inputs[OTHER].shape;
    const sm_shape out = {SM_MAX(a.width, b.width), SM_MAX(a.height, b.height),
                          args[OUTPUT].integer == OVERLAY ? 3 : 1, SM_U8, false};
    const size_t pixels = (size_t)out.width * out.height, squares = count_of(squares_of(out));
    const bool padded = args[SIZES].integer == PAD;
    call->output.shape = out;
    call->scratch = pixels * (2 * sizeof(uint32_t) + 1) + squares * sizeof(sm_tally);
    call->host_scratch = sizeof(measurements) + squares * (sizeof(sm_tally) + sizeof(uint32_t));
    call->text = SM_MIN(squares, SM_MOST_CLUSTERS) * TEXT_OF_A_REGION;
    call->work = (double)pixels * PIXEL_WORK;
    if (args[SSIM].integer)
        sm_plan_ssim(call);
    return sm_check_picture(a, "image", error) && sm_check_picture(b, "other", error) &&
           sm_check_sizes(a, b, padded, error) && sm_plan_ignoring(call, MASK, padded, error);
}

static sm_comparison compare(const sm_call *call, sm_lane *lane) {
    const sm_value *args = call->args.values;
    const sm_shape shape = call->output.shape;
    const size_t pixels = (size_t)shape.width * shape.height;
    const double threshold = args[THRESHOLD].numbers[0];
    sm_comparison c = {call->output,
                       {call->inputs[SM_IMAGE], call->inputs[OTHER]},
                       sm_allowed_pixels(call, MASK, lane),
                       shape.width,
                       shape.height,
                       .most = WIDEST_DISTANCE * threshold * threshold,
                       .checkered = args[BACKGROUND].integer == CHECKER,
                       .excuses = args[ANTIALIASING].integer == EXCUSE};
    for (int i = 0; i < 2; i++)
        c.pixels[i] = sm_lane_alloc(lane, pixels * sizeof(uint32_t));
    c.verdicts = sm_lane_alloc(lane, pixels);
    c.tallies = sm_lane_alloc(lane, count_of(squares_of(shape)) * sizeof *c.tallies);
    pack_pixels(lane, &c, sm_pixels(shape, 16));
    judge_pixels(lane, &c, sm_pixels(shape, PIXEL_WORK));
    tally_squares(lane, &c, squares_of(shape));
    return c;
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_comparison c = compare(call, lane);
    const sm_cells squares = squares_of(call->output.shape);
    sm_tally *tallies = sm_lane_staging(lane, count_of(squares) * sizeof *tallies);
    uint32_t *stack = sm_lane_staging(lane, count_of(squares) * sizeof *stack);
    measurements *t = sm_call_make_measurements(call, lane, sizeof *t);
    if (!t)
        return;
    sm_lane_copy(lane, tallies, c.tallies, count_of(squares) * sizeof *tallies);
    t->ssim = call->args.values[SSIM].integer ? sm_ssim(lane, &c) : NAN;
    if (!sm_lane_wait(lane))
        return;
    sm_find_clusters(&t->changes, tallies, stack, squares.columns, squares.rows, lane);
    call->text = (size_t)t->changes.count * TEXT_OF_A_REGION;
    sm_lane_go_on(lane);
}

static json_t *box_of(sm_cluster c) {
    return json_pack("{sisisisi}", "x", c.left, "y", c.top, "width", c.right - c.left + 1, "height",
                     c.bottom - c.top + 1);
}

static bool passes(const sm_value *args, double changed, double pixels) {
    if (!args[MAX_CHANGED].given && !args[MAX_FRACTION].given)
        return changed == 0;
    return (!args[MAX_CHANGED].given || changed <= args[MAX_CHANGED].integer) &&
           (!args[MAX_FRACTION].given || changed / pixels <= args[MAX_FRACTION].numbers[0]);
}

static json_t *report(const sm_call *call) {
    const measurements *t = call->measurements;
    const sm_cluster all = t->changes.all;
    const sm_shape shape = call->output.shape;
    const double changed = (double)all.changed,
                 pixels =
                     SM_MAX((double)shape.width * shape.height - (double)t->changes.ignored, 1);
    return json_pack("{sIsIsfsososb}", "changed", (json_int_t)all.changed, "antialiased",
                     (json_int_t)t->changes.antialiased, "fraction", changed / pixels, "box",
                     all.changed ? box_of(all) : json_null(), "ssim",
                     isnan(t->ssim) ? json_null() : json_real(t->ssim), "passed",
                     passes(call->args.values, changed, pixels));
}

static bool list(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to) {
    const sm_clusters *c = &((const measurements *)call->measurements)->changes;
    json_t *regions = json_array();
    bool ok = !sm_is_cancelled(cancel);
    for (int i = 0; ok && i < c->count; i++) {
        json_t *box = box_of(c->largest[i]);
        ok = !json_array_append_new(regions, box) &&
             !json_object_set_new(box, "changed", json_integer(c->largest[i].changed));
    }
    ok = ok && regions && sm_write_text(to, ",\"regions\":") && sm_write_json(to, regions);
    json_decref(regions);
    return ok;
}

const sm_op sm_op_diff = {
    .name = "diff",
    .summary = "The changes that a person would see between two pictures, counted and shown.",
    .inputs = {[SM_IMAGE] = {"image", "The picture as it was.", true},
               [OTHER] = {"other", "The picture as it is.", true},
               [MASK] = {"mask", "Where it is zero, pixels are left out.", .is_mask = true}},
    .params = params,
    .result = result,
    .examples = examples,
    .makes_data = true,
    .ignores_profiles = true,
    .plan = plan,
    .run = {run, run},
    .report = report,
    .list = list,
};
