/* A picture seen from elsewhere: through a homography, or with four corners pulled straight. */
#include <math.h>
#include <string.h>

#include "kernels/ops/warp/canvas.h"

enum { HOMOGRAPHY, CORNERS, WIDTH, HEIGHT, BACKGROUND };

static const sm_param params[] = {
    [HOMOGRAPHY] = {"homography", SM_PARAM_NUMBERS,
                    .help =
                        "A matrix, row by row, from the picture to the output, as match gives it.",
                    .count = 9},
    [CORNERS] =
        {"corners", SM_PARAM_NUMBERS,
         .help =
             "x and y of the points that become the output's corners, clockwise from the top left.",
         .min = -SM_MAX_SIDE, .max = SM_MAX_SIDE, .count = 8},
    [WIDTH] = {"width", SM_PARAM_INTEGER,
               .help = "The output's width. Without it, the picture's; or with corners, the longer "
                       "of their top and bottom edges.",
               .min = 1, .max = SM_MAX_SIDE},
    [HEIGHT] = {"height", SM_PARAM_INTEGER,
                .help = "The output's height. Without it, the picture's; or with corners, the "
                        "longer of their left and right edges.",
                .min = 1, .max = SM_MAX_SIDE},
    [BACKGROUND] = SM_BACKGROUND_PARAM,
    {0},
};

static const char *const examples[] = {"homography=0.9,0.2,-1,-0.1,1.1,2,0.001,0,1",
                                       "corners=1,2,30,-1,28,20,3,17&background=ff800080", NULL};

static double side(const double *corners, int from, int to) {
    return hypot(corners[2 * to] - corners[2 * from], corners[2 * to + 1] - corners[2 * from + 1]);
}

static int length_of(const sm_call *call, bool down) {
    const sm_value *args = call->args.values;
    const sm_shape from = call->inputs[SM_IMAGE].shape;
    const double *c = args[CORNERS].numbers;
    if (args[WIDTH + down].given)
        return args[WIDTH + down].integer;
    if (!args[CORNERS].given)
        return down ? from.height : from.width;
    return 1 + (int)rint(down ? fmax(side(c, 0, 3), side(c, 1, 2))
                              : fmax(side(c, 0, 1), side(c, 3, 2)));
}

/* Twice the signed area of the triangle at a corner. */
static double turn_at(const double *corners, int at) {
    const double *a = corners + (at + 3) % 4 * 2, *b = corners + at * 2,
                 *c = corners + (at + 1) % 4 * 2;
    return (b[0] - a[0]) * (c[1] - b[1]) - (b[1] - a[1]) * (c[0] - b[0]);
}

/* Each corner's third coordinate goes with the area of the triangle opposite. */
static bool from_corners(sm_homography *back, const double *c, sm_shape to, sm_error *error) {
    const double right = turn_at(c, 3) / turn_at(c, 2), below = turn_at(c, 1) / turn_at(c, 2);
    const double across = SM_MAX(to.width - 1, 1), down = SM_MAX(to.height - 1, 1);
    *back = (sm_homography){{(right * c[2] - c[0]) / across, (below * c[6] - c[0]) / down, c[0],
                             (right * c[3] - c[1]) / across, (below * c[7] - c[1]) / down, c[1],
                             (right - 1) / across, (below - 1) / down, 1}};
    for (int i = 0; i < 4; i++)
        if (!(turn_at(c, i) * turn_at(c, (i + 1) % 4) > 1e-12))
            return sm_fail(error, SM_MISMATCHED_INPUTS,
                           "the `corners` cross, cave in or lie on a line; give them in turn, "
                           "clockwise from the top left");
    return true;
}

/* A matrix and its negative are one map. The side of the horizon that has the middle is shown. */
static bool from_matrix(sm_homography *back, const double *numbers, sm_shape from,
                        sm_error *error) {
    sm_homography h;
    double largest = 0, determinant = 0, terms = 0;
    memcpy(h.m, numbers, sizeof h.m);
    for (int i = 0; i < 9; i++)
        largest = fmax(largest, fabs(h.m[i]));
    const double scale = copysign(largest, sm_project(&h, from.width / 2.0, from.height / 2.0).w);
    for (int i = 0; i < 9; i++)
        h.m[i] /= scale;
    for (int i = 0; i < 6; i++) {
        const int step = 1 + i / 3;
        const double term = h.m[i % 3] * h.m[3 + (i + step) % 3] * h.m[6 + (i + 2 * step) % 3];
        determinant += step == 1 ? term : -term;
        terms += fabs(term);
    }
    *back = sm_invert_homography(&h);
    return fabs(determinant) > 1e-12 * terms + 1e-30 ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "the `homography` is singular, so it would squeeze the picture into a line or a "
                   "point");
}

static bool find_way_back(sm_homography *back, const sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    return args[CORNERS].given
               ? from_corners(back, args[CORNERS].numbers, call->output.shape, error)
               : from_matrix(back, args[HOMOGRAPHY].numbers, call->inputs[SM_IMAGE].shape, error);
}

static bool plan(sm_call *call, sm_error *error) {
    sm_homography back;
    if (call->args.values[HOMOGRAPHY].given == call->args.values[CORNERS].given)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "warp needs a `homography` or `corners`, and not both");
    return sm_plan_canvas(call, length_of(call, false), length_of(call, true), error) &&
           find_way_back(&back, call, error);
}

static void run(sm_call *call, sm_lane *lane) {
    sm_homography back;
    if (find_way_back(&back, call, &lane->error))
        sm_lay_on_canvas(call, lane, &back);
}

const sm_op sm_op_warp = {
    .name = "warp",
    .summary = "Changes a picture's perspective, by a homography or by four corners.",
    .inputs = {[SM_IMAGE] = {"image", "Any picture.", true}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};
