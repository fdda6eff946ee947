/* Each step explains the warped picture as the fixed one, slightly moved and under other light.
 * That raises their correlation as Evangelidis and Psarakis's ECC does, with the inverse
 * compositional update of Baker and Matthews.
 *
 * Steps find only what is near, so several starts are tried. They are judged by how well the edges
 * agree, since broad areas of light and dark agree between any two landscapes. */
#include "kernels/ops/keypoints/refine.h"

#include "kernels/ops/keypoints/features.h"
#include "kernels/ops/keypoints/motion.h"
#include "kernels/ops/keypoints/overlap.h"
#include "kernels/primitives/fold.h"
#include "kernels/primitives/gaussian.h"
#include "kernels/primitives/grey.h"

enum { MOST_LEVELS = 7, SMALLEST_SIDE = 32, MOST_STEPS = 25, USUAL_STEPS = 12 };
enum { PIXEL_WORK = 64, FEW_PIXELS = 1 << 19 };
enum {
    SHIFTED_PIXELS = 1 << 15,
    MOST_REACH = 24,
    MOST_SHIFTS = (2 * MOST_REACH + 1) * (2 * MOST_REACH + 1)
};
enum { GAIN = SM_MOTION_UNKNOWNS };

static const double SIGMA = 1.1;

/* In pixels of the level: a step that ends the search on the last level, and on the others. */
static const double SETTLED = 0.002, NEAR_ENOUGH = 0.02;

/* Without keypoints: the least correlation of the edges, and the least share of the smaller picture
 * that must overlap. */
static const double LEAST_AGREEMENT = 0.4, LEAST_OVERLAP = 0.25;

SM_PASS(sum_products, sm_sum_products, sm_overlap)
SM_PASS(try_shifts, sm_try_shift, sm_shifting)
SM_PASS(sum_edges, sm_sum_edges, sm_overlap)

typedef struct {
    sm_lane *lane;
    sm_motion motion;
    int levels;
    sm_overlap at[MOST_LEVELS]; /* each half the size of the one before */
} pyramid;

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
    while (levels < MOST_LEVELS && shortest_side(call) >> levels >= SMALLEST_SIDE)
        levels++;
    return levels;
}

static sm_cells runs_of(sm_shape fixed) {
    return (sm_cells){fixed.width - 2 * SM_OVERLAP_MARGIN,
                      SM_CEIL_DIV(fixed.height - 2 * SM_OVERLAP_MARGIN, SM_OVERLAP_RUN),
                      PIXEL_WORK * SM_OVERLAP_RUN};
}

static size_t sums_size(sm_shape fixed) {
    return sizeof(double) * SM_PRODUCTS * fixed.width * SM_CEIL_DIV(fixed.height, SM_OVERLAP_RUN);
}

void sm_plan_refining(sm_call *call) {
    const sm_shape fixed = call->inputs[SM_SCENE].shape;
    sm_call alone = {.scratch = sums_size(fixed) + sizeof(double) * MOST_SHIFTS *
                                                       SM_CEIL_DIV(fixed.height, SM_SHIFTED_ROWS)};
    for (int input = SM_IMAGE; input <= SM_SCENE; input++) {
        for (int level = 0; level < levels_of(call); level++) {
            const sm_shape shape = level_shape(call->inputs[input].shape, level);
            sm_plan_gaussian(&alone, shape, SIGMA);
            alone.scratch += 2 * sm_image_size(shape);
        }
    }
    call->scratch = SM_MAX(call->scratch, alone.scratch);
    call->host_scratch += alone.host_scratch;
    call->work += alone.work + (double)fixed.width * fixed.height * PIXEL_WORK * USUAL_STEPS;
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

static void build(pyramid *p, const sm_call *call) {
    sm_overlap o = {call->inputs[SM_SCENE], call->inputs[SM_IMAGE],
                    .mask = call->inputs[SM_SEARCH_MASK]};
    o.sums = sm_lane_alloc(p->lane, sums_size(o.fixed.shape));
    o.middle[0] = (float)sm_dtype_peak(o.fixed.shape.dtype) / 2;
    o.middle[1] = (float)sm_dtype_peak(o.moving.shape.dtype) / 2;
    for (; o.halvings < p->levels; o.halvings++) {
        o.fixed = blurred_level(p->lane, &o.fixed, o.halvings);
        o.moving = blurred_level(p->lane, &o.moving, o.halvings);
        const double width = o.fixed.shape.width, height = o.fixed.shape.height,
                     longest = SM_MAX(width, height);
        o.frame = sm_scaling(2 / longest, -width / longest, -height / longest);
        p->at[o.halvings] = o;
    }
}

static sm_homography rescaled(const sm_homography *h, int halvings) {
    const sm_homography change = sm_scaling(ldexp(1, -halvings), 0, 0);
    return sm_conjugate(h, &change);
}

/* Returns about how far the step moves the corners, or NaN if none can be found. A little damping
 * leaves alone what the picture does not decide, such as a shift along stripes. */
static double step(sm_lane *lane, sm_overlap *o, sm_motion motion) {
    const sm_cells runs = runs_of(o->fixed.shape);
    double sums[SM_PRODUCTS], x[SM_MOST_UNKNOWNS], distance = 0;
    sm_equations e = {.unknowns = SM_MOST_UNKNOWNS};
    sum_products(lane, o, runs);
    if (!sm_fold(lane, sums, o->sums, (size_t)runs.columns * runs.rows, SM_PRODUCTS))
        return NAN;
    for (int i = 0, k = 0; i < SM_MOST_UNKNOWNS; i++) {
        for (int j = i; j < SM_TERMS; j++)
            e.at[i][j] = sums[k++];
        for (int j = 0; j < i; j++)
            e.at[i][j] = e.at[j][i];
    }
    const double damping = 1e-5 * (e.at[2][2] + e.at[5][5]);
    for (int i = 0; i < SM_MOTION_UNKNOWNS; i++)
        e.at[i][i] += damping;
    if (!sm_solve_motion(&e, motion, x) || !(x[GAIN] > 0))
        return NAN;
    sm_homography move = sm_scaling(1, 0, 0);
    for (int i = 0; i < SM_MOTION_UNKNOWNS; i++) {
        move.m[i] += x[i] / x[GAIN] * o->frame.m[0];
        distance = fmax(distance, fabs(x[i] / x[GAIN]));
    }
    const sm_homography unframe = sm_invert_homography(&o->frame),
                        undo = sm_invert_homography(&move),
                        in_pixels = sm_conjugate(&undo, &unframe);
    o->back = sm_product(&o->back, &in_pixels);
    return distance;
}

static sm_homography descend(const pyramid *p, sm_homography back, int level, sm_motion motion) {
    sm_overlap o = p->at[level];
    o.back = rescaled(&back, level);
    for (int i = 0; i < MOST_STEPS && step(p->lane, &o, motion) > (level ? NEAR_ENOUGH : SETTLED);)
        i++;
    return rescaled(&o.back, -level);
}

static candidate judged(const pyramid *p, sm_homography back, int level, double least_overlap) {
    sm_overlap o = p->at[level];
    const sm_cells runs = runs_of(o.fixed.shape);
    double sums[SM_EDGE_SUMS];
    o.back = rescaled(&back, level);
    sum_edges(p->lane, &o, runs);
    if (!sm_fold(p->lane, sums, o.sums, (size_t)runs.columns * runs.rows, SM_EDGE_SUMS))
        return (candidate){back, 0};
    const double smaller = fmin((double)o.fixed.shape.width * o.fixed.shape.height,
                                (double)o.moving.shape.width * o.moving.shape.height);
    const double edges = sqrt(sums[SM_FIXED_EDGES] * sums[SM_MOVING_EDGES]);
    const bool counts =
        sums[SM_OVERLAP_AREA] >= least_overlap * smaller && edges > 1e-6 * sums[SM_OVERLAP_AREA];
    return (candidate){back, counts ? sums[SM_SHARED_EDGES] / edges : 0};
}

/* The best within an eighth of the sides, at a level. Of a pattern's repeats the nearest wins. */
static sm_homography best_shift(const pyramid *p, int level) {
    const sm_shape a = p->at[level].fixed.shape, b = p->at[level].moving.shape;
    sm_shifting s = {p->at[level].fixed, p->at[level].moving,
                     SM_MIN(SM_MIN(a.width, b.width) / 8, MOST_REACH),
                     SM_MIN(SM_MIN(a.height, b.height) / 8, MOST_REACH), NULL};
    const int columns = 2 * s.across + 1, shifts = columns * (2 * s.down + 1),
              runs = SM_CEIL_DIV(a.height, SM_SHIFTED_ROWS);
    double sums[MOST_SHIFTS], most = 0;
    sm_homography best = sm_scaling(1, 0, 0);
    s.sums = sm_lane_alloc(p->lane, sizeof *sums * shifts * runs);
    try_shifts(p->lane, &s, (sm_cells){shifts, runs, 4.0 * SM_SHIFTED_ROWS * a.width});
    const bool summed = sm_fold(p->lane, sums, s.sums, runs, shifts);
    for (int i = 0; summed && i < shifts; i++) {
        const int x = i % columns - s.across, y = i / columns - s.down;
        const double merit = sums[i] * (1 - 0.002 * hypot(x, y));
        best = merit > most ? sm_scaling(1, x, y) : best;
        most = fmax(most, merit);
    }
    return rescaled(&best, -level);
}

/* A shift alone comes first, since it is the hardest to lead astray. */
static candidate from_shift(const pyramid *p, sm_homography shift, int first, int last) {
    sm_homography back = descend(p, shift, first, SM_TRANSLATION);
    for (int level = first; level >= last; level--)
        back = descend(p, back, level, p->motion);
    const candidate c = judged(p, back, last, LEAST_OVERLAP);
    return (candidate){back, c.agreement >= LEAST_AGREEMENT ? c.agreement : -INFINITY};
}

/* On a pattern that repeats, many answers are nearly as good. The earlier start then stands. */
static candidate better(candidate earlier, candidate later) {
    return later.agreement > earlier.agreement + 0.005 ? later : earlier;
}

bool sm_refine(const sm_call *call, sm_lane *lane, sm_motion motion, bool fitted,
               sm_homography *h) {
    const sm_shape fixed = call->inputs[SM_SCENE].shape;
    pyramid p = {lane, motion, .levels = levels_of(call)};
    if (p.levels == 0)
        return fitted;
    build(&p, call);
    const int trial = p.levels > 1 && (double)fixed.width * fixed.height > FEW_PIXELS;
    candidate best = from_shift(&p, sm_scaling(1, 0, 0), trial, trial);
    if (fitted) {
        const candidate given = judged(&p, sm_invert_homography(h), trial, 0),
                        moved = judged(&p, descend(&p, given.back, trial, motion), trial, 0);
        best = better(best, better(moved, given));
    } else {
        int small = trial;
        while (small + 1 < p.levels &&
               ldexp((double)fixed.width * fixed.height, -2 * small) > SHIFTED_PIXELS)
            small++;
        best = better(best, from_shift(&p, best_shift(&p, small), small, trial));
    }
    if (isinf(best.agreement))
        return false;
    if (trial > 0) {
        const candidate moved = judged(&p, descend(&p, best.back, 0, motion), 0, 0);
        best = better(moved, judged(&p, best.back, 0, 0));
    }
    *h = sm_invert_homography(&best.back);
    return true;
}
