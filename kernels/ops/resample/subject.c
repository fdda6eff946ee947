#include "kernels/ops/resample/subject.h"

#include "kernels/primitives/flatten.h"

enum { SIDE = 48 }; /* of the copy, whatever the picture's proportions */

typedef struct {
    double light, red, yellow; /* the last two are against green and blue */
} colour;

static sm_resampling squeezing(const sm_image *image) {
    sm_resampling r = {{.shape = image->shape}, *image, .filter = SM_LINEAR};
    r.to.shape.width = r.to.shape.height = SIDE;
    return r;
}

void sm_plan_subject(sm_call *call) {
    const sm_resampling r = squeezing(&call->inputs[SM_IMAGE]);
    sm_plan_resampling(call, &r);
    call->scratch += sm_image_size(r.to.shape);
    call->host_scratch += sm_image_size(r.to.shape);
    call->work += 1e6;
}

/* Laid on white. Beyond its edges the picture repeats. */
static colour colour_at(const sm_image *image, int x, int y) {
    const sm_shape s = image->shape;
    const uint8_t *row = sm_row(image, SM_CLAMP(y, 0, SIDE - 1));
    const int first = SM_CLAMP(x, 0, SIDE - 1) * s.channels, step = sm_colours(s) == 3;
    double c[3];
    for (int i = 0; i < 3; i++) {
        c[i] = sm_sample(row, s.dtype, first + i * step);
        if (s.alpha)
            c[i] = sm_on_white(c[i], sm_sample(row, s.dtype, first + s.channels - 1), s.dtype);
        c[i] = c[i] > 0 ? SM_MIN(c[i] / sm_dtype_peak(s.dtype), 1) : 0;
    }
    return (colour){0.3 * c[0] + 0.59 * c[1] + 0.11 * c[2], c[0] - c[1], (c[0] + c[1]) / 2 - c[2]};
}

static colour mean_of(const sm_image *image) {
    colour sum = {0};
    for (int i = 0; i < SIDE * SIDE; i++) {
        const colour c = colour_at(image, i % SIDE, i / SIDE);
        sum = (colour){sum.light + c.light, sum.red + c.red, sum.yellow + c.yellow};
    }
    return (colour){sum.light / SIDE / SIDE, sum.red / SIDE / SIDE, sum.yellow / SIDE / SIDE};
}

static double distance(colour a, colour b, double of_light) {
    return hypot(of_light * (a.light - b.light), hypot(a.red - b.red, a.yellow - b.yellow));
}

/* From 0 to 1. Skin of any shade has about the same tint for its lightness. */
static double likeness_to_skin(colour c) {
    const double off = hypot(c.red - 0.28 * c.light, c.yellow - 0.3 * c.light);
    return c.light > 0.15 ? SM_MAX(1 - off / (0.25 * c.light), 0) : 0;
}

/* Detail, a colour that is unusual in the picture, and skin draw the eye. */
static double interest_at(const sm_image *image, colour mean, int x, int y) {
    const colour own = colour_at(image, x, y);
    double detail = 0;
    for (int side = -1; side <= 1; side += 2)
        detail += distance(own, colour_at(image, x + side, y), 1) +
                  distance(own, colour_at(image, x, y + side), 1);
    const double interest = detail + distance(own, mean, 0.3) + 0.5 * likeness_to_skin(own);
    return interest * interest;
}

/* The middle of the stretch of `span` cells with the most interest, of which its own middle counts
 * most. Among equals it is the most central. */
static double best_middle(const double *interest, double span) {
    enum { STEPS = 4 * SIDE };
    const double sigma = SM_MAX(span / 4, 1);
    double best = 0.5, most = 0;
    for (int step = 0; step <= STEPS; step++) {
        const double middle = 0.5 + (step % 2 ? -step - 1 : step) / (2.0 * STEPS);
        double sum = 0;
        for (int i = 0; i < SIDE; i++)
            sum += interest[i] * exp(-pow((i + 0.5 - middle * SIDE) / sigma, 2) / 2);
        if (sum > most * 1.0001 + 1e-6) {
            most = sum;
            best = middle;
        }
    }
    return best;
}

static double span_of(sm_margins m, int side) {
    return SIDE * (1 - (m.before + m.after) / side);
}

bool sm_find_subject(sm_lane *lane, const sm_resampling *crop, double middle[2]) {
    const double across = span_of(crop->across, crop->from.shape.width),
                 down = span_of(crop->down, crop->from.shape.height);
    sm_resampling r = squeezing(&crop->from);
    if (SM_MIN(across, down) >= SIDE || !sm_lane_image(lane, &r.to, r.to.shape))
        return false;
    sm_resample(lane, &r);
    const sm_image copy = {r.to.shape, r.to.stride,
                           sm_lane_staging(lane, sm_image_size(r.to.shape))};
    if (copy.data)
        sm_lane_copy(lane, copy.data, r.to.data, sm_image_size(copy.shape));
    if (!sm_lane_wait(lane))
        return false;

    const colour mean = mean_of(&copy);
    double columns[SIDE] = {0}, rows[SIDE] = {0};
    for (int i = 0; i < SIDE * SIDE; i++) {
        const double interest = interest_at(&copy, mean, i % SIDE, i / SIDE);
        columns[i % SIDE] += interest;
        rows[i / SIDE] += interest;
    }
    middle[0] = best_middle(columns, across);
    middle[1] = best_middle(rows, down);
    return true;
}
