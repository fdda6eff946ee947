#include "kernels/ops/keypoints/projection.h"

#include <math.h>

enum { UNKNOWNS = SM_MOTION_UNKNOWNS };

void sm_local_map(const sm_homography *h, double x, double y, double map[4]) {
    const sm_projected p = sm_project(h, x, y);
    for (int i = 0; i < 4; i++)
        map[i] = (h->m[i / 2 * 3 + i % 2] - (i < 2 ? p.x : p.y) * h->m[6 + i % 2]) / p.w;
}

/* An equation in x, or in y, has only five of the unknowns. These are the sums of its terms. */
enum { TERMS = 5 };
typedef double part[TERMS][TERMS + 1];

SM_INLINE void add_equation(part sums, const double row[TERMS + 1], double weight) {
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j <= TERMS; j++)
            sums[i][j] += weight * row[i] * row[j];
}

static void add_part(sm_equations *e, part sums, int axis) {
    const int places[] = {3 * axis, 3 * axis + 1, 3 * axis + 2, 6, 7, UNKNOWNS};
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j <= TERMS; j++)
            e->at[places[i]][places[j]] += sums[i][j];
}

/* Sums for the centre and the spread of some points. */
typedef struct {
    double weight, x, y, squares;
} moments;

static void add_point(moments *m, const sm_keypoint *k, double weight) {
    *m = (moments){m->weight + weight, m->x + weight * k->x, m->y + weight * k->y,
                   m->squares + weight * ((double)k->x * k->x + (double)k->y * k->y)};
}

/* Moves the points to the origin and to a spread of 1, which keeps the equations well conditioned.
 */
static sm_homography normaliser(moments m) {
    const double x = m.x / m.weight, y = m.y / m.weight,
                 scale = 1 / sqrt(m.squares / m.weight - x * x - y * y);
    return sm_scaling(scale, -scale * x, -scale * y);
}

bool sm_solve_homography(sm_homography *h, sm_motion motion, const sm_match *matches, int count,
                         const sm_homography *guess,
                         double (*weight)(const void *context, const sm_match *match),
                         const void *context) {
    moments sums[2] = {{0}};
    for (const sm_match *m = matches; m < matches + count; m++) {
        const double own = weight ? weight(context, m) : 1;
        add_point(&sums[0], &m->from, own);
        add_point(&sums[1], &m->to, own);
    }
    const sm_homography from = normaliser(sums[0]), to = normaliser(sums[1]);
    const sm_homography from_back = sm_invert_homography(&from),
                        to_back = sm_invert_homography(&to);
    sm_homography fit = sm_scaling(motion == SM_TRANSLATION ? to.m[0] / from.m[0] : 0, 0, 0);
    if (guess) {
        const sm_homography half = sm_product(guess, &from_back), whole = sm_product(&to, &half);
        for (int i = 0; i < UNKNOWNS; i++)
            fit.m[i] = whole.m[i] / whole.m[UNKNOWNS];
    }

    part in_x = {{0}}, in_y = {{0}};
    for (const sm_match *m = matches; m < matches + count; m++) {
        const double own = weight ? weight(context, m) : 1;
        if (own == 0)
            continue;
        const sm_projected a = sm_project(&from, m->from.x, m->from.y),
                           b = sm_project(&to, m->to.x, m->to.y);
        const sm_projected now = sm_project(&fit, a.x, a.y), near = guess ? now : b;
        const double x = a.x / now.w, y = a.y / now.w, one = 1 / now.w;
        add_equation(in_x, (double[]){x, y, one, -near.x * x, -near.x * y, b.x - now.x}, own);
        add_equation(in_y, (double[]){x, y, one, -near.y * x, -near.y * y, b.y - now.y}, own);
    }
    sm_equations e = {.unknowns = UNKNOWNS};
    double change[UNKNOWNS];
    add_part(&e, in_x, 0);
    add_part(&e, in_y, 1);
    if (!sm_solve_motion(&e, motion, change))
        return false;
    for (int i = 0; i < UNKNOWNS; i++)
        fit.m[i] += change[i];
    const sm_homography half = sm_product(&fit, &from);
    *h = sm_product(&to_back, &half);
    return true;
}
