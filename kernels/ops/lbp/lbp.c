/* Local binary patterns as OpenBR's CPU transform makes them, their histograms, and the distance
 * between two pictures' histograms. */
#include <jansson.h>
#include <math.h>

#include "kernels/base/text.h"
#include "kernels/ops/lbp/patterns.h"
#include "kernels/primitives/grey.h"
#include "kernels/runtime/op.h"

enum { OTHER = SM_IMAGE + 1 };
enum { RADIUS, MAX_TRANSITIONS, ROTATION_INVARIANT, GRID };

static const sm_param params[] = {
    [RADIUS] = {"radius", SM_PARAM_INTEGER, "1",
                "How far away the eight neighbours are, on a square.", .min = 1,
                .max = SM_MAX_SIDE},
    [MAX_TRANSITIONS] = {"max_transitions", SM_PARAM_INTEGER, "8",
                         "Patterns that switch between 0 and 1 more often than this around the "
                         "pixel all get one code, the null id; 2 keeps the uniform patterns.",
                         .min = 0, .max = 8},
    [ROTATION_INVARIANT] =
        {"rotation_invariant", SM_PARAM_BOOLEAN, "false",
         .help = "Gives the same code to patterns that are rotations of each other."},
    [GRID] = {"grid", SM_PARAM_SIZE, "1x1", "Columns x rows of cells, each with a histogram.",
              .min = 1, .max = 256},
    {0},
};

static const sm_field result[] = {
    {"bins", "integer", .help = "The length of each histogram."},
    {"distance", "number",
     .help = "With other: chi-square between the normalised histograms, summed over the cells.",
     .nullable = true, .optional = true},
    {"histograms", "array", .help = "The counts of each cell, row by row, without the border.",
     .items = SM_EACH(.type = "array", .items = SM_EACH(.type = "integer"))},
    {0},
};

static const char *const examples[] = {
    "",
    "radius=2&max_transitions=2&grid=2x1",
    "radius=7&rotation_invariant",
    "radius=16&grid=1x3",
    "radius=29&max_transitions=4",
    NULL,
};

static uint8_t turned(int code, int steps) {
    return (uint8_t)(code >> steps | code << (8 - steps));
}

static sm_patterns patterns_of(const sm_call *call) {
    const sm_value *args = call->args.values;
    sm_patterns p = {args[RADIUS].integer, (int)args[GRID].numbers[0],
                     .rows = (int)args[GRID].numbers[1]};
    int ids[256], count = 0;
    bool null = false;
    for (int code = 0; code < 256; code++) {
        int least = code;
        for (int steps = 1; args[ROTATION_INVARIANT].integer && steps < 8; steps++)
            least = SM_MIN(least, turned(code, steps));
        const bool kept =
            __builtin_popcount(code ^ turned(code, 1)) <= args[MAX_TRANSITIONS].integer;
        ids[code] = !kept ? -1 : least < code ? ids[least] : count++;
        null |= !kept;
    }
    p.bins = count + null;
    p.identity = count == 256;
    p.border = (uint8_t)count;
    for (int code = 0; code < 256; code++)
        p.table[code] = (uint8_t)(ids[code] < 0 ? count : ids[code]);
    return p;
}

static size_t bin_count(const sm_patterns *p) {
    return (size_t)p->columns * p->rows * p->bins;
}

/* Each count has a comma, and each cell two brackets; no count exceeds its cell's pixels. */
static size_t most_text(const sm_patterns *p, sm_shape shape) {
    const double cell =
        ceil((double)shape.width / p->columns) * ceil((double)shape.height / p->rows);
    return bin_count(p) * (2 + (size_t)log10(cell)) + 2 * (size_t)p->columns * p->rows;
}

static sm_grey_kind grey_kind(sm_shape shape) {
    return shape.dtype == SM_U8 ? SM_GREY_8 : SM_GREY_FLOAT;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_patterns p = patterns_of(call);
    call->output.shape = sm_grey_shape(call->inputs[SM_IMAGE].shape, SM_GREY_8);
    call->scratch = 2 * bin_count(&p) * sizeof(uint64_t) +
                    sm_image_size(sm_grey_shape(call->inputs[OTHER].shape, SM_GREY_8));
    call->host_scratch = 2 * bin_count(&p) * sizeof(uint64_t);
    call->text = most_text(&p, call->output.shape);
    for (int i = SM_IMAGE; i <= OTHER && sm_call_has(call, i); i++) {
        const sm_shape shape = call->inputs[i].shape;
        /* However few its bins and pixels, a cell clears and sums a count for every code. */
        call->work +=
            (double)sm_image_size(shape) + (double)p.columns * p.rows * 256 * sizeof(uint64_t);
        if (!sm_check_greyable(shape, call->op->inputs[i].name, error))
            return false;
        if (shape.channels > 1 || shape.dtype != SM_U8)
            call->scratch += sm_image_size(sm_grey_shape(shape, grey_kind(shape)));
    }
    return true;
}

static void code(sm_lane *lane, const sm_pattern_routines *routines, const sm_image *to,
                 const sm_image *from, const sm_patterns *p) {
    sm_image grey;
    if (sm_make_grey(lane, &grey, from, grey_kind(from->shape)))
        routines->code(lane, to, &grey, p);
}

/* The measurements are the counts of `image`, and then those of `other`. */
static void run(sm_call *call, sm_lane *lane, const sm_pattern_routines *routines) {
    const sm_patterns p = patterns_of(call);
    const bool other = sm_call_has(call, OTHER);
    const size_t size = (1 + other) * bin_count(&p) * sizeof(uint64_t);
    code(lane, routines, &call->output, &call->inputs[SM_IMAGE], &p);
    uint64_t *counts = other || !call->scalars_only ? sm_lane_alloc(lane, size) : NULL;
    if (!counts)
        return;
    routines->count(lane, counts, &call->output, &p);
    sm_image codes;
    if (other && sm_lane_image(lane, &codes, sm_grey_shape(call->inputs[OTHER].shape, SM_GREY_8))) {
        code(lane, routines, &codes, &call->inputs[OTHER], &p);
        if (sm_lane_ok(lane))
            routines->count(lane, counts + bin_count(&p), &codes, &p);
    }
    sm_call_fetch_measurements(call, lane, counts, size);
}

static void run_on_cpu(sm_call *call, sm_lane *lane) {
    run(call, lane, sm_patterns_cpu());
}

#ifdef SM_WITH_CUDA
static void run_on_cuda(sm_call *call, sm_lane *lane) {
    run(call, lane, sm_patterns_cuda());
}
#endif

/* Between two cells' histograms, each scaled to a sum of 1. An empty one is as far from any other
 * as can be. */
static double chi_square(const uint64_t *a, const uint64_t *b, int bins) {
    double total_a = 0, total_b = 0, sum = 0;
    for (int i = 0; i < bins; i++) {
        total_a += (double)a[i];
        total_b += (double)b[i];
    }
    for (int i = 0; i < bins; i++) {
        const double x = (double)a[i] / SM_MAX(total_a, 1), y = (double)b[i] / SM_MAX(total_b, 1);
        sum += x + y > 0 ? (x - y) * (x - y) / (x + y) : 0;
    }
    return (total_a > 0) == (total_b > 0) ? sum : 2;
}

static json_t *report(const sm_call *call) {
    const sm_patterns p = patterns_of(call);
    const uint64_t *counts = call->measurements;
    if (!sm_call_has(call, OTHER))
        return json_pack("{si}", "bins", p.bins);
    double distance = 0;
    for (int i = SM_IMAGE; i <= OTHER; i++)
        if (SM_MIN(call->inputs[i].shape.width, call->inputs[i].shape.height) <= 2 * p.radius)
            return json_pack("{sisn}", "bins", p.bins, "distance");
    for (size_t at = 0; at < bin_count(&p); at += p.bins)
        distance += chi_square(counts + at, counts + bin_count(&p) + at, p.bins);
    return json_pack("{sisf}", "bins", p.bins, "distance", distance);
}

static bool list(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to) {
    const sm_patterns p = patterns_of(call);
    const uint64_t *counts = call->measurements;
    bool ok = true;
    for (size_t i = 0; ok && i < bin_count(&p); i++)
        ok = sm_may_list(cancel, i) &&
             sm_write_text(to, i == 0       ? ",\"histograms\":[["
                               : i % p.bins ? ","
                                            : "],[") &&
             sm_write_integer(to, (int64_t)counts[i]);
    return ok && sm_write_text(to, "]]");
}

const sm_op sm_op_lbp = {
    .name = "lbp",
    .summary = "Local binary patterns: each pixel's texture as a code, and the codes' histograms.",
    .inputs = {[SM_IMAGE] = {"image", "Any image; colour is made grey.", true},
               [OTHER] = {"other", "An image of any size to compare the histograms with.", false}},
    .params = params,
    .result = result,
    .examples = examples,
    .makes_data = true,
    .plan = plan,
    .run = {run_on_cpu, SM_IF_CUDA(run_on_cuda)},
    .report = report,
    .list = list,
};
