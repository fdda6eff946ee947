/* Each step explains the warped picture as the fixed one, slightly moved and under other light.
 * That raises their correlation as Evangelidis and Psarakis's ECC does, with the inverse
 * compositional update of Baker and Matthews.
 *
 * Steps find only what is near, so several starts are tried. They are judged by how well the edges
 * agree, since broad areas of light and dark agree between any two landscapes. */
#include "kernels/ops/keypoints/refine.h"

#include "kernels/ops/keypoints/features.h"
#include "kernels/primitives/fold.h"
#include "kernels/primitives/gaussian.h"
#include "kernels/primitives/grey.h"

enum { SMALLEST_SIDE = 32, USUAL_STEPS = 12 };
enum { FEW_PIXELS = 1 << 19 };
enum {
    SHIFTED_PIXELS = 1 << 15,
    MOST_REACH = 24,
    MOST_SHIFTS = (2 * MOST_REACH + 1) * (2 * MOST_REACH + 1)
};

static const double SIGMA = 1.1;

/* In pixels of the level: a step that ends the search on the last level, and on the others. */
static const double SETTLED = 0.002, NEAR_ENOUGH = 0.02;

/* Without keypoints: the least correlation of the edges, and the least share of the smaller picture
 * that must overlap. */
static const double LEAST_AGREEMENT = 0.4, LEAST_OVERLAP = 0.25;

SM_PASS(try_shifts, sm_try_shift, sm_shifting)

/* A map from `other` to `image`, at their full sizes. */
typedef struct {
    sm_homography back;
    double agreement;
} candidate;

static sm_shape level_shape(sm_shape shape, int level) {
    return sm_plane_shape(shape.width >> level, shape.height >> level);
}

static int shortest_side(const sm_call *call) {
    const sm_shape a = call->inputs[SM_IMAGE].shape, b = call->inputs[SM_SCENE].shape;
    return SM_MIN(SM_MIN(a.width, a.height), SM_MIN(b.width, b.height));
}

static int levels_of(const sm_call *call) {
    int levels = shortest_side(call) > 2 * SM_OVERLAP_MARGIN + 1;
    while (levels < SM_MOST_LEVELS && shortest_side(call) >> levels >= SMALLEST_SIDE)
        levels++;
    return levels;
}

static size_t sums_size(sm_shape fixed) {
    return sizeof(double) * SM_PRODUCTS * fixed.width * SM_CEIL_DIV(fixed.height, SM_OVERLAP_RUN);
}

void sm_plan_refining(sm_call *call) {
    const sm_shape fixed = call->inputs[SM_SCENE].shape;
    sm_call alone = {.scratch =
                         sums_size(fixed) + sizeof(double) * MOST_SHIFTS * sm_patches_of(fixed)};
    for (int input = SM_IMAGE; input <= SM_SCENE; input++) {
        for (int level = 0; level < levels_of(call); level++) {
            const sm_shape shape = level_shape(call->inputs[input].shape, level);
            sm_plan_gaussian(&alone, shape, SIGMA);
            alone.scratch += 2 * sm_image_size(shape);
        }
    }
    call->scratch = SM_MAX(call->scratch, alone.scratch + SM_KIB);
    call->host_scratch += alone.host_scratch + 4 * SM_KIB /* for the descents */;
    call->work += alone.work + (double)fixed.width * fixed.height * SM_OVERLAP_WORK * USUAL_STEPS;
}

static sm_image blurred_level(sm_lane *lane, const sm_image *from, int level) {
    sm_image to, sharp;
    sm_lane_image(lane, &to, level_shape(from->shape, level > 0));
    if (level == 0)
        sm_make_grey(lane, &sharp, from, SM_GREY_FLOAT);
    else if (sm_lane_image(lane, &sharp, to.shape))
        sm_halve_plane(lane, &sharp, from);
    if (sm_lane_ok(lane)) {
        sm_blur_plane(lane, &(sm_plane_blur){to, .from = sharp}, SIGMA);
        sm_lane_free(lane, sharp.data);
    }
    return to;
}

static void build(sm_refining *r, const sm_call *call) {
    sm_overlap o = {call->inputs[SM_SCENE], call->inputs[SM_IMAGE],
                    .mask = call->inputs[SM_SEARCH_MASK]};
    o.sums = sm_lane_alloc(r->lane, sums_size(o.fixed.shape));
    o.middle[0] = (float)sm_dtype_peak(o.fixed.shape.dtype) / 2;
    o.middle[1] = (float)sm_dtype_peak(o.moving.shape.dtype) / 2;
    for (; o.halvings < r->levels; o.halvings++) {
        o.fixed = blurred_level(r->lane, &o.fixed, o.halvings);
        o.moving = blurred_level(r->lane, &o.moving, o.halvings);
        const double width = o.fixed.shape.width, height = o.fixed.shape.height,
                     longest = SM_MAX(width, height);
        o.frame = sm_scaling(2 / longest, -width / longest, -height / longest);
        r->at[o.halvings] = o;
    }
}

static sm_homography rescaled(const sm_homography *h, int halvings) {
    const sm_homography change = sm_scaling(ldexp(1, -halvings), 0, 0);
    return sm_conjugate(h, &change);
}

/* Queues up to two descents, of which the first may be a shift alone. NULL if the lane has failed.
 */
static const sm_arrival *set_out(const sm_refining *r, sm_homography back, int level,
                                 int descents) {
    const sm_course course = {descents,
                              {descents > 1 ? SM_TRANSLATION : r->motion, r->motion},
                              level ? NEAR_ENOUGH : SETTLED};
    sm_overlap o = r->at[level];
    sm_arrival *arrival = sm_lane_staging(r->lane, sizeof *arrival);
    o.back = rescaled(&back, level);
    sm_descend(r->lane, arrival, &o, course);
    return arrival;
}

/* After a wait. */
static candidate judged(const sm_refining *r, const sm_arrival *arrival, int level,
                        double least_overlap) {
    if (!sm_lane_ok(r->lane))
        return (candidate){sm_scaling(1, 0, 0), -INFINITY};
    const sm_shape a = r->at[level].fixed.shape, b = r->at[level].moving.shape;
    const double *sums = arrival->edges,
                 smaller = fmin((double)a.width * a.height, (double)b.width * b.height);
    const double edges = sqrt(sums[SM_FIXED_EDGES] * sums[SM_MOVING_EDGES]);
    const bool counts =
        sums[SM_OVERLAP_AREA] >= least_overlap * smaller && edges > 1e-6 * sums[SM_OVERLAP_AREA];
    return (candidate){rescaled(&arrival->back, -level),
                       counts ? sums[SM_SHARED_EDGES] / edges : 0};
}

/* The best within an eighth of the sides, at a level. Of a pattern's repeats the nearest wins. */
static sm_homography best_shift(const sm_refining *r, int level) {
    const sm_shape a = r->at[level].fixed.shape, b = r->at[level].moving.shape;
    sm_shifting s = {r->at[level].fixed, r->at[level].moving,
                     SM_MIN(SM_MIN(a.width, b.width) / 8, MOST_REACH),
                     SM_MIN(SM_MIN(a.height, b.height) / 8, MOST_REACH), NULL};
    const int columns = 2 * s.across + 1, shifts = columns * (2 * s.down + 1),
              patches = sm_patches_of(a);
    double sums[MOST_SHIFTS], most = 0;
    sm_homography best = sm_scaling(1, 0, 0);
    s.sums = sm_lane_alloc(r->lane, sizeof *sums * shifts * patches);
    try_shifts(
        r->lane, &s,
        (sm_cells){shifts, patches, 4.0 * SM_PATCH_ROWS * SM_MIN(a.width, SM_PATCH_COLUMNS)});
    const bool summed = sm_fold(r->lane, sums, s.sums, patches, shifts);
    for (int i = 0; summed && i < shifts; i++) {
        const int x = i % columns - s.across, y = i / columns - s.down;
        const double merit = sums[i] * (1 - 0.002 * hypot(x, y));
        best = merit > most ? sm_scaling(1, x, y) : best;
        most = fmax(most, merit);
    }
    return rescaled(&best, -level);
}

/* For a start that no keypoints vouch for. */
static candidate judged_alone(const sm_refining *r, const sm_arrival *arrival) {
    const candidate c = judged(r, arrival, r->trial, LEAST_OVERLAP);
    return (candidate){c.back, c.agreement >= LEAST_AGREEMENT ? c.agreement : -INFINITY};
}

/* A shift alone comes first, since it is the hardest to lead astray. */
static candidate from_best_shift(const sm_refining *r) {
    int level = r->trial;
    const sm_shape fixed = r->at[0].fixed.shape;
    while (level + 1 < r->levels &&
           ldexp((double)fixed.width * fixed.height, -2 * level) > SHIFTED_PIXELS)
        level++;
    const sm_arrival *arrival = set_out(r, best_shift(r, level), level, 2);
    for (; sm_lane_wait(r->lane) && level > r->trial; level--)
        arrival = set_out(r, rescaled(&arrival->back, -level), level - 1, 1);
    return judged_alone(r, arrival);
}

/* On a pattern that repeats, many answers are nearly as good. The earlier start then stands. */
static candidate better(candidate earlier, candidate later) {
    return later.agreement > earlier.agreement + 0.005 ? later : earlier;
}

static candidate improved(const sm_refining *r, sm_homography back, int level) {
    const sm_arrival *given = set_out(r, back, level, 0), *moved = set_out(r, back, level, 1);
    sm_lane_wait(r->lane);
    return better(judged(r, moved, level, 0), judged(r, given, level, 0));
}

void sm_begin_refining(sm_refining *r, const sm_call *call, sm_lane *lane, sm_motion motion) {
    const sm_shape fixed = call->inputs[SM_SCENE].shape;
    *r = (sm_refining){lane, motion, .levels = levels_of(call)};
    if (r->levels == 0)
        return;
    build(r, call);
    r->trial = r->levels > 1 && (double)fixed.width * fixed.height > FEW_PIXELS;
    r->unshifted = set_out(r, sm_scaling(1, 0, 0), r->trial, 2);
}

bool sm_finish_refining(const sm_refining *r, bool fitted, sm_homography *h) {
    if (r->levels == 0 || !sm_lane_ok(r->lane))
        return fitted;
    const candidate later =
        fitted ? improved(r, sm_invert_homography(h), r->trial) : from_best_shift(r);
    candidate best = better(judged_alone(r, r->unshifted), later);
    if (isinf(best.agreement))
        return false;
    if (r->trial > 0)
        best = improved(r, best.back, 0);
    *h = sm_invert_homography(&best.back);
    return true;
}
