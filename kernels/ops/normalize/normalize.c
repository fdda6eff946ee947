/* Spreads a picture's levels, or gives it another's. The lane counts and looks up; the tables in
 * between are made on the host. */
#include "kernels/ops/normalize/levels.h"
#include "kernels/primitives/histogram.h"
#include "kernels/primitives/pass.h"
#include "kernels/runtime/op.h"

enum { OTHER = SM_IMAGE + 1 };
enum { METHOD, CLIP };
enum { STRETCH, EQUALIZE, MATCH };

static const char *const methods[] = {"stretch", "equalize", "match", NULL};

static const sm_param params[] = {
    [METHOD] = {"method", SM_PARAM_CHOICE, "stretch",
                "stretch spreads the levels from black to white, and equalize makes all levels "
                "equally common; both treat the colours alike. match gives each channel the "
                "histogram of other's.",
                .choices = methods},
    [CLIP] = {"clip", SM_PARAM_NUMBER, "0.005",
              "For stretch: the share of the darkest samples that become black, and of the "
              "brightest that become white.",
              .min = 0, .max = 0.49},
    {0},
};

static const char *const examples[] = {"", "method=equalize", "method=match", NULL};

/* For each level, the samples that are no brighter. */
typedef struct {
    uint64_t *below;
    int peak;
    double total;
} distribution;

SM_PASS(level_pixels, sm_level_pixel, sm_levels)

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->output.shape = call->inputs[SM_IMAGE].shape,
                   other = call->inputs[OTHER].shape;
    const bool matches = call->args.values[METHOD].integer == MATCH;
    if (matches && !sm_call_has(call, OTHER))
        return sm_fail(error, SM_MISSING_INPUT,
                       "method=match needs a second picture, `other`, whose levels it is to take");
    if (!matches && sm_call_has(call, OTHER))
        return sm_fail(error, SM_BAD_PARAMETER, "`other` needs method=match");
    call->scratch = call->host_scratch =
        3 * (2 * sm_histogram_size(shape) + sm_histogram_size(other));
    call->work = sm_call_passes(call, 4) + (double)call->host_scratch;
    return sm_check_picture(shape, "image", error) &&
           (!matches || sm_check_picture(other, "other", error));
}

static distribution accumulate(uint64_t *counts, sm_shape shape) {
    const int peak = (int)sm_dtype_peak(shape.dtype);
    for (int i = 1; i <= peak; i++)
        counts[i] += counts[i - 1];
    return (distribution){counts, peak, (double)counts[peak]};
}

static int first_above(distribution d, double count) {
    int level = 0;
    while (level < d.peak && (double)d.below[level] <= count)
        level++;
    return level;
}

/* A flat picture stays as it is. */
static void stretch(uint16_t *table, distribution d, double clip) {
    const double clipped = floor(clip * d.total);
    const int low = first_above(d, clipped), high = first_above(d, d.total - clipped - 1);
    for (int i = 0; i <= d.peak; i++)
        table[i] =
            (uint16_t)(high > low
                           ? rint((double)(SM_CLAMP(i, low, high) - low) * d.peak / (high - low))
                           : i);
}

static void equalize(uint16_t *table, distribution d) {
    const double darkest = (double)d.below[first_above(d, 0)];
    for (int i = 0; i <= d.peak; i++)
        table[i] = (uint16_t)(d.total > darkest ? rint(fmax((double)d.below[i] - darkest, 0) *
                                                       d.peak / (d.total - darkest))
                                                : i);
}

/* Each level goes to the same quantile of the model, in a straight line between the levels that
 * the model has. */
static void match(uint16_t *table, distribution d, distribution model) {
    int lower = first_above(model, 0), upper = lower;
    for (int i = 0; i <= d.peak; i++) {
        const double wanted = (double)d.below[i] / fmax(d.total, 1) * model.total;
        while (upper < model.peak && (double)model.below[upper] < wanted) {
            lower = model.below[upper] > model.below[lower] ? upper : lower;
            upper++;
        }
        const double from = (double)model.below[lower], to = (double)model.below[upper];
        const double level =
            to > from ? lower + (upper - lower) * (wanted - from) / (to - from) : upper;
        table[i] = (uint16_t)(model.total > 0 ? rint(level * d.peak / model.peak) : i);
    }
}

/* With other colours than the picture's, the model has one histogram for all of them. */
static void match_channels(uint16_t *tables, uint64_t *counts, sm_shape shape, uint64_t *models,
                           sm_shape other) {
    distribution model = accumulate(models, other);
    for (int c = 0; c < sm_colours(shape); c++) {
        const size_t levels = (size_t)sm_dtype_peak(shape.dtype) + 1;
        if (c > 0 && sm_colours(other) == sm_colours(shape))
            model = accumulate(model.below + model.peak + 1, other);
        match(tables + c * levels, accumulate(counts + c * levels, shape), model);
    }
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_image *from = &call->inputs[SM_IMAGE], *other = &call->inputs[OTHER];
    const int method = call->args.values[METHOD].integer, colours = sm_colours(from->shape),
              levels = (int)sm_dtype_peak(from->shape.dtype) + 1;
    const int others = sm_colours(other->shape);
    uint64_t *counts = sm_fetch_histograms(lane, from, 0, colours), *models = NULL;
    if (method == MATCH)
        models = sm_fetch_histograms(lane, other, others > colours ? SM_GREY_LEVELS : 0,
                                     SM_MIN(others, colours));
    const size_t size = sizeof(uint16_t) * levels * (method == MATCH ? colours : 1);
    uint16_t *tables = sm_lane_staging(lane, size);
    if (!sm_lane_wait(lane) || !counts)
        return;
    if (models)
        match_channels(tables, counts, from->shape, models, other->shape);
    for (int i = levels; i < colours * levels && method != MATCH; i++)
        counts[i % levels] += counts[i];
    if (method == STRETCH)
        stretch(tables, accumulate(counts, from->shape), call->args.values[CLIP].numbers[0]);
    if (method == EQUALIZE)
        equalize(tables, accumulate(counts, from->shape));
    sm_levels l = {call->output, *from, {sm_lane_upload(lane, tables, size)}};
    for (int c = 1; c < colours && l.tables[0]; c++)
        l.tables[c] = l.tables[0] + (method == MATCH ? c * levels : 0);
    level_pixels(lane, &l, sm_pixels(from->shape, 2 * from->shape.channels));
}

const sm_op sm_op_normalize = {
    .name = "normalize",
    .summary = "Spreads a picture's levels, or gives it another's lighting.",
    .inputs = {[SM_IMAGE] = {"image", "Any picture.", true},
               [OTHER] = {"other", "For match: the picture whose levels it takes, of any size.",
                          .needs = "method=match"}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};
