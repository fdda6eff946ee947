#include "kernels/ops/keypoints/projection.h"

#include <math.h>

enum { UNKNOWNS = 8 };

static sm_homography product(const sm_homography *a, const sm_homography *b) {
    sm_homography p = {{0}};
    for (int i = 0; i < 9; i++)
        for (int k = 0; k < 3; k++)
            p.m[i] += a->m[i / 3 * 3 + k] * b->m[3 * k + i % 3];
    return p;
}

sm_homography sm_invert_homography(const sm_homography *h) {
    sm_homography inverse;
    for (int i = 0; i < 9; i++) {
        const int r1 = (i % 3 + 1) % 3 * 3, r2 = (i % 3 + 2) % 3 * 3, c1 = (i / 3 + 1) % 3,
                  c2 = (i / 3 + 2) % 3;
        inverse.m[i] = h->m[r1 + c1] * h->m[r2 + c2] - h->m[r1 + c2] * h->m[r2 + c1];
    }
    const double determinant =
        h->m[0] * inverse.m[0] + h->m[1] * inverse.m[3] + h->m[2] * inverse.m[6];
    for (int i = 0; i < 9; i++)
        inverse.m[i] /= determinant;
    return inverse;
}

void sm_local_map(const sm_homography *h, double x, double y, double map[4]) {
    const sm_projected p = sm_project(h, x, y);
    for (int i = 0; i < 4; i++)
        map[i] = (h->m[i / 2 * 3 + i % 2] - (i < 2 ? p.x : p.y) * h->m[6 + i % 2]) / p.w;
}

/* Normal equations, with their right-hand side as the last column. */
typedef double equations[UNKNOWNS][UNKNOWNS + 1];

/* An equation in x, or in y, has only five of the unknowns. These are the sums of its terms. */
enum { TERMS = 5 };
typedef double part[TERMS][TERMS + 1];

SM_INLINE void add_equation(part sums, const double row[TERMS + 1], double weight) {
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j <= TERMS; j++)
            sums[i][j] += weight * row[i] * row[j];
}

static void add_part(equations e, part sums, int axis) {
    const int places[] = {3 * axis, 3 * axis + 1, 3 * axis + 2, 6, 7, UNKNOWNS};
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j <= TERMS; j++)
            e[places[i]][places[j]] += sums[i][j];
}

/* They are symmetric and not negative, so elimination needs no pivoting. */
static bool solve(equations e, double *unknowns) {
    const double least = 1e-10 * e[2][2];
    for (int i = 0; i < UNKNOWNS; i++) {
        if (!(e[i][i] > least))
            return false;
        for (int row = 0; row < UNKNOWNS; row++) {
            const double factor = row == i ? 0 : e[row][i] / e[i][i];
            for (int j = i; j <= UNKNOWNS; j++)
                e[row][j] -= factor * e[i][j];
        }
    }
    for (int i = 0; i < UNKNOWNS; i++)
        unknowns[i] = e[i][UNKNOWNS] / e[i][i];
    return true;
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
    return (sm_homography){{scale, 0, -scale * x, 0, scale, -scale * y, 0, 0, 1}};
}

bool sm_solve_homography(sm_homography *h, const sm_match *matches, int count,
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
    sm_homography fit = {{0, 0, 0, 0, 0, 0, 0, 0, 1}};
    if (guess) {
        const sm_homography half = product(guess, &from_back), whole = product(&to, &half);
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
    equations e = {{0}};
    double change[UNKNOWNS];
    add_part(e, in_x, 0);
    add_part(e, in_y, 1);
    if (!solve(e, change))
        return false;
    for (int i = 0; i < UNKNOWNS; i++)
        fit.m[i] += change[i];
    const sm_homography half = product(&fit, &from);
    *h = product(&to_back, &half);
    return true;
}
