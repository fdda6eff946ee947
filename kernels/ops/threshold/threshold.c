/* Black and white from grey, as OpenCV's threshold and adaptiveThreshold make it. */
#include <jansson.h>

#include "kernels/ops/threshold/adaptive.h"
#include "kernels/primitives/histogram.h"
#include "kernels/primitives/remap.h"
#include "kernels/runtime/op.h"

enum { METHOD, VALUE, SIZE, OFFSET };
enum { FIXED, OTSU, ADAPTIVE };
enum { LARGEST_DEEP_WINDOW = 255 }; /* so that a sum of u16 fits 32 bits */

static const char *const methods[] = {"fixed", "otsu", "adaptive", NULL};

static const sm_param params[] = {
    [METHOD] = {"method", SM_PARAM_CHOICE,
                .help =
                    "fixed uses value, otsu finds one threshold for the picture, and adaptive one "
                    "for each pixel. Without it, fixed if value is given, and otherwise otsu.",
                .choices = methods},
    [VALUE] = {"value", SM_PARAM_NUMBER, .help = "For fixed: what is above this becomes 255."},
    [SIZE] = {"size", SM_PARAM_INTEGER, "31",
              "For adaptive: the odd side of the square whose mean a pixel is compared with.",
              .min = 3, .max = 1023},
    [OFFSET] = {"offset", SM_PARAM_NUMBER, "10",
                "For adaptive: a pixel's threshold is that mean minus this.", .min = -65535,
                .max = 65535},
    {0},
};

static const sm_field result[] = {
    {"value", "number", .help = "The threshold that was used; null for adaptive.",
     .nullable = true},
    {0},
};

static const char *const examples[] = {"", "value=99.5", "method=adaptive&size=7&offset=-3",
                                       "method=adaptive&size=81", NULL};

static int method_of(const sm_value *args) {
    return args[METHOD].given ? args[METHOD].integer : args[VALUE].given ? FIXED : OTSU;
}

static size_t sums_size(sm_shape shape) {
    return sizeof(uint32_t) * shape.width * shape.height;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const int method = method_of(args), size = args[SIZE].integer;
    if (args[VALUE].given != (method == FIXED))
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`value` goes with method=fixed; give both or neither");
    if (method != ADAPTIVE && (args[SIZE].given || args[OFFSET].given))
        return sm_fail(error, SM_BAD_PARAMETER, "`size` and `offset` need method=adaptive");
    if (size % 2 == 0)
        return sm_fail(error, SM_BAD_PARAMETER, "`size` cannot be %d; it takes an odd number",
                       size);
    if (shape.dtype == SM_U16 && size > LARGEST_DEEP_WINDOW)
        return sm_fail(error, SM_BAD_PARAMETER, "`size` cannot be %d; for u16 it takes up to %d",
                       size, LARGEST_DEEP_WINDOW);
    if (!(method == FIXED ? sm_check_greyable : sm_check_picture)(shape, "image", error))
        return false;
    call->output.shape = sm_grey_shape(shape, SM_GREY_8);
    call->scratch = method == OTSU       ? sm_histogram_size(shape)
                    : method == ADAPTIVE ? sums_size(shape) + sm_image_size(call->output.shape)
                                         : 0;
    call->work = sm_call_passes(call, 2) +
                 (method == ADAPTIVE ? (double)sums_size(shape) * size / SM_SLIDE : 0);
    return true;
}

/* The first level at which a split gives the most variance between its two sides. */
static double best_split(const uint64_t *counts, int levels) {
    double pixels = 0, sum = 0, below = 0, sum_below = 0, most = 0;
    int best = 0;
    for (int i = 0; i < levels; i++) {
        pixels += (double)counts[i];
        sum += (double)counts[i] * i;
    }
    for (int i = 0; i < levels; i++) {
        below += (double)counts[i];
        sum_below += (double)counts[i] * i;
        if (below == 0 || below == pixels)
            continue;
        const double apart = sum_below / below - (sum - sum_below) / (pixels - below);
        const double variance = below * (pixels - below) * apart * apart;
        best = variance > most ? i : best;
        most = SM_MAX(most, variance);
    }
    return best;
}

static double otsu(sm_lane *lane, const sm_image *picture) {
    const size_t size = sm_histogram_size(picture->shape);
    const uint64_t *counts = sm_fetch_histograms(lane, picture, SM_GREY_LEVELS, 1);
    return sm_lane_wait(lane) && counts ? best_split(counts, (int)(size / sizeof *counts)) : 0;
}

/* The window reads each pixel several times, so bytes are made grey beforehand. */
static void adapt(sm_call *call, sm_lane *lane) {
    static __typeof__(sm_adapt_cpu) *const run[] = {sm_adapt_cpu, SM_IF_CUDA(sm_adapt_cuda)};
    const sm_value *args = call->args.values;
    const sm_image *from = &call->inputs[SM_IMAGE];
    sm_adapting a = {call->output, *from, args[SIZE].integer / 2,
                     (int)ceil(args[OFFSET].numbers[0]),
                     sm_lane_alloc(lane, sums_size(from->shape))};
    if (a.sums && (from->shape.dtype != SM_U8 || sm_make_grey(lane, &a.from, from, SM_GREY_8)))
        run[lane->backend->id](lane, &a);
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_value *args = call->args.values;
    const sm_image *from = &call->inputs[SM_IMAGE];
    if (method_of(args) == ADAPTIVE) {
        adapt(call, lane);
        return;
    }
    const double value = method_of(args) == OTSU ? otsu(lane, from) : args[VALUE].numbers[0];
    double *measurements = sm_call_make_measurements(call, lane, sizeof *measurements);
    if (measurements)
        *measurements = value;
    sm_run_remap(lane, &(sm_remap){SM_ABOVE, call->output, *from, .number = value});
}

static json_t *report(const sm_call *call) {
    return json_pack("{so}", "value",
                     call->measurements ? json_real(*(const double *)call->measurements)
                                        : json_null());
}

const sm_op sm_op_threshold = {
    .name = "threshold",
    .summary = "Makes a picture black and white.",
    .inputs = {[SM_IMAGE] = {"image", "Any picture; colour is made grey.", true}},
    .params = params,
    .result = result,
    .examples = examples,
    .makes_data = true,
    .plan = plan,
    .run = {run, run},
    .report = report,
};
