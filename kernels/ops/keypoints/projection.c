#include "kernels/ops/keypoints/projection.h"

#include <math.h>

enum { UNKNOWNS = SM_MOTION_UNKNOWNS, REMEMBERED = 2048 /* weights, between the two passes */ };

void sm_local_map(const sm_homography *h, double x, double y, double map[4]) {
    const sm_projected p = sm_project(h, x, y);
    for (int i = 0; i < 4; i++)
        map[i] = (h->m[i / 2 * 3 + i % 2] - (i < 2 ? p.x : p.y) * h->m[6 + i % 2]) / p.w;
}

/* An equation in x, or in y, has only five of the unknowns. The sums of the two's terms lie side by
 * side, for a vector to take. */
enum { TERMS = 5, AXES = 2 };
typedef double products[TERMS][TERMS + 1][AXES];

SM_INLINE void add_equations(products sums, const double rows[TERMS + 1][AXES], double weight) {
    SM_UNROLLED for (int i = 0; i < TERMS; i++)
        SM_UNROLLED for (int j = 0; j <= TERMS; j++) for (int axis = 0; axis < AXES; axis++)
            sums[i][j][axis] += weight * rows[i][axis] * rows[j][axis];
}

static void add_part(sm_equations *e, products sums, int axis) {
    const int places[] = {3 * axis, 3 * axis + 1, 3 * axis + 2, 6, 7, UNKNOWNS};
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j <= TERMS; j++)
            e->at[places[i]][places[j]] += sums[i][j][axis];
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

static sm_projected normalised(const sm_homography *scaling, const sm_keypoint *k) {
    const double *m = scaling->m;
    return (sm_projected){m[0] * k->x + m[2], m[4] * k->y + m[5], 1};
}

SM_VECTORISED bool sm_solve_homography(sm_homography *h, sm_motion motion, const sm_match *matches,
                                       int count, const sm_homography *guess,
                                       double (*weight)(const void *context, const sm_match *match),
                                       const void *context) {
    moments sums[2] = {{0}};
    double weights[REMEMBERED];
    for (int i = 0; i < count; i++) {
        const sm_match *m = &matches[i];
        const double own = weight ? weight(context, m) : 1;
        if (i < REMEMBERED)
            weights[i] = own;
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

    products totals = {{{0}}};
    for (int i = 0; i < count; i++) {
        const sm_match *m = &matches[i];
        const double own = i < REMEMBERED ? weights[i] : weight ? weight(context, m) : 1;
        if (own == 0)
            continue;
        const sm_projected a = normalised(&from, &m->from), b = normalised(&to, &m->to);
        const sm_projected now = sm_project(&fit, a.x, a.y), near = guess ? now : b;
        const double x = a.x / now.w, y = a.y / now.w, one = 1 / now.w;
        const double rows[TERMS + 1][AXES] = {{x, x},
                                              {y, y},
                                              {one, one},
                                              {-near.x * x, -near.y * x},
                                              {-near.x * y, -near.y * y},
                                              {b.x - now.x, b.y - now.y}};
        add_equations(totals, rows, own);
    }
    sm_equations e = {.unknowns = UNKNOWNS};
    double change[UNKNOWNS];
    add_part(&e, totals, 0);
    add_part(&e, totals, 1);
    if (!sm_solve_motion(&e, motion, change))
        return false;
    for (int i = 0; i < UNKNOWNS; i++)
        fit.m[i] += change[i];
    const sm_homography half = sm_product(&fit, &from);
    *h = sm_product(&to_back, &half);
    return true;
}
