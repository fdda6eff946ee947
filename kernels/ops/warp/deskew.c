/* Straightens a scanned page. Columns need not share their baselines, so the angle is first sought
 * within narrow blocks. The whole width then makes it exact, if the blocks bear that out. */
#include <jansson.h>

#include "kernels/ops/warp/canvas.h"
#include "kernels/ops/warp/skew.h"
#include "kernels/primitives/fold.h"

enum { MAX_ANGLE, BACKGROUND };
enum { COARSE = 20, WIDEST = 4500 }; /* in hundredths of a degree, as all angles are here */
enum { BLOCK = 8, NEARBY = 200, LEAST_GAIN = 2 /* of lines, over strips that do not agree */ };
enum { MOST_SLOPES = 2 * WIDEST / COARSE + 1, FINE_SLOPES = 2 * COARSE + 1, NARROWEST_STRIP = 8 };

/* The share of the blocks' best score that they must still have at the whole width's angle. */
static const double BORNE_OUT = 0.99;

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
                 slopes = 2 * limit_of(call) / COARSE + 3 + 3 * FINE_SLOPES;
    call->scratch = 2 * sums * sizeof(int) + slopes * (bands_of(&s) + 1) * sizeof(double);
    call->work = 4.0 * (double)(sm_image_size(s.page.shape) + sums * slopes);
    return sm_plan_canvas(call, s.page.shape.width, s.page.shape.height, error);
}

typedef struct {
    int angle;
    double score;
} peak;

/* They are tried from the middle outwards, and the first of equals wins, so a blank page stays. */
static peak best_of(sm_lane *lane, sm_skew s, int block, int middle, int step, int reach,
                    int limit) {
    int angles[MOST_SLOPES] = {0}, best = 0;
    double slopes[MOST_SLOPES], scores[MOST_SLOPES];
    for (int i = 0; i <= reach / step * 2; i++) {
        angles[i] = SM_CLAMP(middle + (i % 2 ? -1 - i : i) / 2 * step, -limit, limit);
        slopes[s.slope_count++] = -tan(angles[i] * M_PI / 18000);
    }
    s.block = block;
    s.slopes = sm_lane_upload(lane, slopes, s.slope_count * sizeof *slopes);
    s.scores = sm_lane_alloc(lane, sizeof *scores * s.slope_count * bands_of(&s));
    score_bands(lane, &s, (sm_cells){s.slope_count, bands_of(&s), 2.0 * SM_SKEW_BAND * s.strips});
    if (!sm_fold(lane, scores, s.scores, bands_of(&s), s.slope_count))
        return (peak){0};
    for (int i = 1; i < s.slope_count; i++)
        best = scores[i] > scores[best] ? i : best;
    return (peak){angles[best], scores[best]};
}

static int find_angle(sm_lane *lane, sm_skew s, int limit) {
    const peak rough = best_of(lane, s, BLOCK, 0, COARSE, limit, limit);
    if (rough.score <= LEAST_GAIN * best_of(lane, s, 1, 0, 1, 0, limit).score)
        return 0;
    const peak local = best_of(lane, s, BLOCK, rough.angle, 1, COARSE, limit);
    const int near = best_of(lane, s, s.strips, rough.angle, COARSE, NEARBY, limit).angle,
              whole = best_of(lane, s, s.strips, near, 1, COARSE, limit).angle;
    return best_of(lane, s, BLOCK, whole, 1, 0, limit).score >= BORNE_OUT * local.score
               ? whole
               : local.angle;
}

static void run(sm_call *call, sm_lane *lane) {
    sm_skew s = skew_of(call);
    const int height = s.page.shape.height, limit = limit_of(call);
    s.sums = sm_lane_alloc(lane, sizeof *s.sums * s.strips * height);
    s.edges = sm_lane_alloc(lane, sizeof *s.edges * s.strips * height);
    sum_strips(lane, &s, (sm_cells){s.strips, height, 4.0 * s.strip_width});
    find_edges(lane, &s, (sm_cells){height, s.strips, 8});
    const int fine = find_angle(lane, s, limit);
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
