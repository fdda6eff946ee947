/* Straightens a scanned page. The angle is sought coarsely, and then finely around the best. */
#include <jansson.h>

#include "kernels/ops/warp/canvas.h"
#include "kernels/ops/warp/skew.h"
#include "kernels/primitives/fold.h"

enum { MAX_ANGLE, BACKGROUND };
enum { COARSE = 20, WIDEST = 4500 }; /* in hundredths of a degree, as all angles are here */
enum { MOST_SLOPES = 2 * WIDEST / COARSE + 1, FINE_SLOPES = 2 * COARSE + 1, NARROWEST_STRIP = 8 };

static const sm_param params[] = {
    [MAX_ANGLE] = {"max_angle", SM_PARAM_NUMBER, "15",
                   "The most that it is turned either way, in degrees.", .min = 0,
                   .max = WIDEST / 100.0},
    [BACKGROUND] = SM_BACKGROUND_PARAM,
    {0},
};

static const sm_field result[] = {
    {"angle", "number", .help = "By how many degrees it was turned clockwise."},
    {0},
};

static const char *const examples[] = {"", NULL};

SM_PASS(sum_strips, sm_sum_strip, sm_skew)
SM_PASS(find_edges, sm_find_edge, sm_skew)
SM_PASS(score_bands, sm_score_band, sm_skew)

static int limit_of(const sm_call *call) {
    return (int)rint(100 * call->args.values[MAX_ANGLE].numbers[0]);
}

static sm_skew skew_of(const sm_call *call) {
    const sm_image page = call->inputs[SM_IMAGE];
    const int width = SM_MAX(SM_CEIL_DIV(page.shape.width, SM_MOST_STRIPS), NARROWEST_STRIP);
    return (sm_skew){page, SM_CEIL_DIV(page.shape.width, width), .strip_width = width};
}

static int bands_of(const sm_skew *s) {
    return SM_CEIL_DIV(s->page.shape.height, SM_SKEW_BAND);
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_skew s = skew_of(call);
    const size_t sums = (size_t)s.strips * s.page.shape.height,
                 slopes = 2 * limit_of(call) / COARSE + 1 + FINE_SLOPES;
    call->scratch = 2 * sums * sizeof(int) + slopes * (bands_of(&s) + 1) * sizeof(double);
    call->work = 2.0 * (double)(sm_image_size(s.page.shape) + sums * slopes);
    return sm_plan_canvas(call, s.page.shape.width, s.page.shape.height, error);
}

/* They are tried from the middle outwards, and the first of equals wins, so a blank page stays. */
static int best_angle(sm_lane *lane, sm_skew s, int middle, int step, int reach, int limit) {
    int angles[MOST_SLOPES], best = 0;
    double slopes[MOST_SLOPES], scores[MOST_SLOPES];
    for (int i = 0; i <= reach / step * 2; i++) {
        angles[i] = SM_CLAMP(middle + (i % 2 ? -1 - i : i) / 2 * step, -limit, limit);
        slopes[s.slope_count++] = -tan(angles[i] * M_PI / 18000);
    }
    s.slopes = sm_lane_upload(lane, slopes, s.slope_count * sizeof *slopes);
    s.scores = sm_lane_alloc(lane, sizeof *scores * s.slope_count * bands_of(&s));
    score_bands(lane, &s, (sm_cells){s.slope_count, bands_of(&s), 2.0 * SM_SKEW_BAND * s.strips});
    if (!sm_fold(lane, scores, s.scores, bands_of(&s), s.slope_count))
        return 0;
    for (int i = 1; i < s.slope_count; i++)
        best = scores[i] > scores[best] ? i : best;
    return angles[best];
}

static void run(sm_call *call, sm_lane *lane) {
    sm_skew s = skew_of(call);
    const int height = s.page.shape.height, limit = limit_of(call);
    s.sums = sm_lane_alloc(lane, sizeof *s.sums * s.strips * height);
    s.edges = sm_lane_alloc(lane, sizeof *s.edges * s.strips * height);
    sum_strips(lane, &s, (sm_cells){s.strips, height, 4.0 * s.strip_width});
    find_edges(lane, &s, (sm_cells){height, s.strips, 8});
    const int rough = best_angle(lane, s, 0, COARSE, limit, limit),
              fine = best_angle(lane, s, rough, 1, COARSE, limit);
    double *angle = sm_call_make_measurements(call, lane, sizeof *angle);
    if (angle)
        sm_turn_on_canvas(call, lane, *angle = fine / 100.0);
}

static json_t *report(const sm_call *call) {
    return json_pack("{sf}", "angle", *(const double *)call->measurements);
}

const sm_op sm_op_deskew = {
    .name = "deskew",
    .summary = "Turns a scanned page so that its lines are level. Its size stays.",
    .inputs = {[SM_IMAGE] = {"image", "A page with lines of text or rules.", true}},
    .params = params,
    .result = result,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
    .report = report,
};
