/* RANSAC with local optimisation.
 *
 * Chance alone puts a few matches on some homography, most of all on one that collapses the
 * picture. But keypoints also have a size and a direction, and by chance those rarely agree with it
 * too. So they screen the samples, and the verdict counts only the inliers that they confirm. */
#include "kernels/ops/keypoints/homography.h"

#include <math.h>

#include "kernels/ops/keypoints/projection.h"

enum {
    SAMPLE = 4,
    FEW = 200,
    FEWEST_DRAWS = 300,
    HURRIED_DRAWS = 3000,
    MOST_DRAWS = 200000,  /* nearly all are screened out at once */
    MOST_WORK = 50000000, /* in matches that are scored */
    FEWEST_WITNESSES = 8,
    ENOUGH_WITNESSES = 200,
};

static const double MISS_CHANCE = 1e-4;

/* How far a keypoint may be from what a homography makes of it: as a ratio of areas, as the sum of
 * the ratios of the two axes' scales, and as the cosine of an angle. Two matches of one sample may
 * differ by a ratio of growths and by degrees. */
static const double AREA_SLACK = 4, MOST_STRETCH = 6, LEAST_COSINE = 0.8;
static const double GROWTH_SLACK = 3, TWIST_SLACK = 60;

/* Of the matches where the pictures overlap. Pages of different text reach 0.05, by their common
 * words, and views 40 degrees apart have 0.2. */
static const double LEAST_SHARE = 0.09;

static double squared_error(const sm_homography *h, const sm_match *m) {
    const sm_projected p = sm_project(h, m->from.x, m->from.y);
    return p.w > 0 ? (p.x - m->to.x) * (p.x - m->to.x) + (p.y - m->to.y) * (p.y - m->to.y)
                   : INFINITY;
}

typedef struct {
    sm_homography h;
    double reach; /* beyond which a match doesn't count */
} model;

/* Tukey's biweight. */
static double closeness(const void *context, const sm_match *match) {
    const model *m = context;
    const double rest = 1 - squared_error(&m->h, match) / (m->reach * m->reach);
    return rest > 0 ? rest * rest : 0;
}

static double support(const sm_fitting *f, const sm_homography *h) {
    const model m = {*h, 2 * f->tolerance};
    double sum = 0;
    for (int i = 0; i < f->count; i++)
        sum += closeness(&m, &f->matches[i]);
    return sum;
}

static sm_homography refitted(const sm_fitting *f, sm_homography h, double reach) {
    const model m = {h, reach};
    sm_solve_homography(&h, f->motion, f->matches, f->count, &m.h, closeness, &m);
    return h;
}

/* Draws in the matches that a sample's homography only comes near. */
static sm_homography widened(const sm_fitting *f, sm_homography h) {
    for (int round = 0; round < 5; round++)
        h = refitted(f, h, f->tolerance * SM_MAX(2, 5 - round));
    return h;
}

/* Narrows the reach to the scatter of the inliers, which may be far within the tolerance. */
static sm_homography settled(const sm_fitting *f, sm_homography h) {
    for (int round = 0; round < 10; round++) {
        double sum = 0, count = 0;
        for (int i = 0; i < f->count; i++) {
            const double error = sqrt(squared_error(&h, &f->matches[i]));
            sum += error <= f->tolerance ? sqrt(error) : 0; /* roots, so that strays count little */
            count += error <= f->tolerance;
        }
        h = refitted(f, h, SM_MIN(1.5 * f->tolerance, 1 + 5 * pow(sum / SM_MAX(count, 1), 2)));
    }
    return h;
}

/* Whether a match's sizes and directions are what the homography makes of them there. */
static bool is_confirmed(const sm_fitting *f, const sm_homography *h, const sm_match *m) {
    double map[4];
    sm_local_map(h, m->from.x, m->from.y, map);
    const double area = map[0] * map[3] - map[1] * map[2],
                 growth = (double)m->to.size / m->from.size;
    const double stretch =
        (map[0] * map[0] + map[1] * map[1] + map[2] * map[2] + map[3] * map[3]) / area;
    if (!(area > growth * growth / AREA_SLACK && area < growth * growth * AREA_SLACK &&
          stretch < MOST_STRETCH))
        return false;
    /* A direction is a gradient, which turns by the inverse transpose. */
    const double c = cos(m->from.angle * M_PI / 180), s = sin(m->from.angle * M_PI / 180);
    const double turned = atan2(map[0] * s - map[1] * c, map[3] * c - map[2] * s);
    return !f->oriented || cos(turned - m->to.angle * M_PI / 180) > LEAST_COSINE;
}

/* Whether two matches could belong to one view of a plane. */
static bool are_compatible(const sm_fitting *f, const sm_match *a, const sm_match *b) {
    const float growth = a->to.size * b->from.size / (a->from.size * b->to.size);
    const float twist =
        fabsf(remainderf(a->to.angle - a->from.angle - b->to.angle + b->from.angle, 360));
    return a != b && growth > 1 / GROWTH_SLACK && growth < GROWTH_SLACK &&
           (!f->oriented || twist < TWIST_SLACK);
}

static bool draw_sample(const sm_fitting *f, uint64_t *state, sm_homography *h) {
    const sm_match *drawn[SAMPLE];
    sm_match sample[SAMPLE];
    for (int i = 0; i < SAMPLE; i++) {
        *state = *state * 6364136223846793005U + 1442695040888963407U;
        drawn[i] = &f->matches[(*state >> 32) * f->count >> 32];
        for (int j = 0; j < i; j++)
            if (!are_compatible(f, drawn[i], drawn[j]))
                return false;
        sample[i] = *drawn[i];
    }
    if (!sm_solve_homography(h, f->motion, sample, SAMPLE, NULL, NULL, NULL))
        return false;
    int confirmed = 0;
    for (int i = 0; i < SAMPLE; i++)
        confirmed += is_confirmed(f, h, &sample[i]);
    return confirmed >= SAMPLE - 1;
}

/* Returns its support. */
static double search(const sm_fitting *f, int most_draws, sm_homography *best) {
    uint64_t state = 1;
    double most = 0, most_drawn = 0, needed = most_draws;
    for (int draw = 0, work = 0; draw < needed && work < MOST_WORK; draw++) {
        sm_homography h;
        if (!draw_sample(f, &state, &h))
            continue;
        if (sm_is_cancelled(f->cancel))
            return 0;
        const double drawn = support(f, &h);
        work += f->count;
        if (drawn <= most_drawn)
            continue;
        most_drawn = drawn;
        const sm_homography better = widened(f, h);
        const double polished = support(f, &better);
        if (SM_MAX(drawn, polished) > most) {
            most = SM_MAX(drawn, polished);
            *best = polished > drawn ? better : h;
            needed = SM_CLAMP(log(MISS_CHANCE) / log1p(-pow(0.9 * most / f->count, SAMPLE)),
                              FEWEST_DRAWS, most_draws);
        }
    }
    return most;
}

/* Where there are many matches and most are right, a few of them show the way as well as all. */
static bool find_roughly(const sm_fitting *f, sm_homography *h) {
    sm_match some[FEW];
    sm_fitting trial = *f;
    trial.matches = some;
    trial.count = FEW;
    for (int i = 0; i < FEW; i++)
        some[i] = f->matches[(size_t)i * f->count / FEW];
    const bool easy = f->count >= 4 * FEW && search(&trial, FEWEST_DRAWS, h) > FEW / 2.0;
    if (!easy && search(f, f->hurries ? HURRIED_DRAWS : MOST_DRAWS, h) == 0)
        return false;
    *h = widened(easy ? &trial : f, *h);
    return true;
}

/* Whether points fix a homography: across their thinnest direction they must spread by 2 pixels,
 * and by a tenth of their size. */
static bool spread_out(const sm_keypoint *const *points, int count) {
    double x = 0, y = 0, xx = 0, xy = 0, yy = 0, size = 0;
    for (int i = 0; i < count; i++) {
        const double px = points[i]->x, py = points[i]->y;
        x += px / count, y += py / count, size += points[i]->size / (float)count;
        xx += px * px / count, xy += px * py / count, yy += py * py / count;
    }
    xx -= x * x, xy -= x * y, yy -= y * y;
    const double least = (xx + yy) / 2 - hypot((xx - yy) / 2, xy);
    return least > 4 && least > 0.01 * size * size;
}

static bool are_apart(const sm_keypoint *a, const sm_keypoint *b) {
    const float x = fabsf(a->x - b->x), y = fabsf(a->y - b->y),
                least = SM_MIN(a->size, b->size) / 4;
    return SM_MAX(x, y) > least || hypotf(x, y) > least;
}

/* A wide tolerance catches more by chance, but a third of all matches will always do. */
static double witnesses_needed(const sm_fitting *f) {
    const double by_chance =
        f->count * M_PI * f->tolerance * f->tolerance / ((double)f->to.width * f->to.height);
    const double more = SM_MIN(FEWEST_WITNESSES * by_chance, f->count / 3.0);
    return SM_MIN(FEWEST_WITNESSES + more, ENOUGH_WITNESSES);
}

/* A witness is a confirmed inlier at a place of its own: one blob is often found in two octaves,
 * and many keypoints can match one. */
static bool has_witnesses(const sm_fitting *f, const sm_homography *h) {
    const sm_keypoint *from[ENOUGH_WITNESSES], *to[ENOUGH_WITNESSES];
    int count = 0;
    for (const sm_match *m = f->matches; m < f->matches + f->count && count < ENOUGH_WITNESSES;
         m++) {
        bool own = m->inlier && is_confirmed(f, h, m);
        for (int i = 0; own && i < count; i++)
            own = are_apart(from[i], &m->from) && are_apart(to[i], &m->to);
        from[count] = &m->from;
        to[count] = &m->to;
        count += own;
    }
    return count >= witnesses_needed(f) && spread_out(from, count) && spread_out(to, count);
}

static bool lands_in(const sm_homography *h, const sm_keypoint *k, sm_shape shape) {
    const sm_projected p = sm_project(h, k->x, k->y);
    return p.w > 0 && p.x >= 0 && p.y >= 0 && p.x < shape.width && p.y < shape.height;
}

static bool explains_the_overlap(const sm_fitting *f, const sm_homography *h) {
    const sm_homography back = sm_invert_homography(h);
    int inside = 0, inliers = 0;
    for (const sm_match *m = f->matches; m < f->matches + f->count; m++) {
        inside +=
            m->distinctive && lands_in(h, &m->from, f->to) && lands_in(&back, &m->to, f->from);
        inliers += m->distinctive && m->inlier;
    }
    return inliers >= LEAST_SHARE * inside;
}

int sm_fit_homography(const sm_fitting *f, sm_homography *h) {
    int inliers = 0;
    if (f->count < FEWEST_WITNESSES || !find_roughly(f, h))
        return 0;
    *h = settled(f, *h);
    for (int i = 0; i < f->count; i++)
        inliers += f->matches[i].inlier =
            squared_error(h, &f->matches[i]) <= f->tolerance * f->tolerance;
    if (has_witnesses(f, h) && explains_the_overlap(f, h))
        return inliers;
    for (int i = 0; i < f->count; i++)
        f->matches[i].inlier = false;
    return 0;
}
