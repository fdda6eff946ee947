#include "server/codecs/stated.h"

#include <math.h>

/* A whole number per metre, such as 11811, stands for one per inch, 300. */
static double per_inch(double count, double unit) {
    const double exact = count / unit, whole = round(exact);
    return fabs(whole - exact) <= 0.5 / SM_METRE && whole > 0 ? whole : exact;
}

/* As far as PNG can hold it. */
static bool is_resolution(double value) {
    return value * SM_METRE >= 1 && value * SM_METRE <= INT32_MAX;
}

void sm_state_resolution(sm_header *header, double x, double y, double unit) {
    const sm_resolution r = {per_inch(x, unit), per_inch(y, unit)};
    if (header->resolution.x == 0 && is_resolution(r.x) && is_resolution(r.y))
        header->resolution = r;
}

void sm_set_gamma(sm_colour_space *space, double gamma) {
    for (int i = 0; i < 3; i++)
        space->curves[i] = (sm_curve){.gamma = gamma};
}

static bool is_near(sm_chromaticity a, sm_chromaticity b) {
    return fabs(a.x - b.x) < 0.002 && fabs(a.y - b.y) < 0.002;
}

static bool are_srgb(const sm_primaries *p) {
    const sm_primaries *s = &sm_srgb.primaries;
    return is_near(p->white, s->white) && is_near(p->red, s->red) && is_near(p->green, s->green) &&
           is_near(p->blue, s->blue);
}

/* Writers that mean sRGB give a gamma of 2.2. The tolerance is libpng's. */
static bool is_srgb(const sm_curve *c) {
    return c->slope ? c->slope == sm_srgb.curves->slope : fabs(c->gamma / 2.2 - 1) < 0.05;
}

static bool is_sound(const sm_colour_space *space) {
    const sm_chromaticity white = space->primaries.white;
    bool sound = white.x > 0 && white.y > 0 && white.x + white.y < 1;
    for (const sm_curve *c = space->curves; c < space->curves + 3; c++)
        sound &=
            c->count ? c->table[c->count - 1] > c->table[0] : c->gamma >= 0.1 && c->gamma <= 10;
    return sound;
}

void sm_state_colour(sm_header *header, const sm_colour_space *space) {
    const bool grey = sm_colours(header->shape) < 3;
    if (sm_knows_colour(header) || !is_sound(space))
        return;
    header->is_srgb = (grey || are_srgb(&space->primaries)) && is_srgb(&space->curves[0]) &&
                      is_srgb(&space->curves[1]) && is_srgb(&space->curves[2]);
    if (!header->is_srgb)
        sm_make_profile(space, grey, &header->profile);
}

/* The primaries of ITU-T H.273, by their code. */
static const sm_primaries coded_primaries[] = {
    [1] = {SM_D65, {0.64, 0.33}, {0.30, 0.60}, {0.15, 0.06}},
    [4] = {{0.310, 0.316}, {0.67, 0.33}, {0.21, 0.71}, {0.14, 0.08}},
    [5] = {SM_D65, {0.64, 0.33}, {0.29, 0.60}, {0.15, 0.06}},
    [6] = {SM_D65, {0.630, 0.340}, {0.310, 0.595}, {0.155, 0.070}},
    [7] = {SM_D65, {0.630, 0.340}, {0.310, 0.595}, {0.155, 0.070}},
    [8] = {{0.310, 0.316}, {0.681, 0.319}, {0.243, 0.692}, {0.145, 0.049}},
    [9] = {SM_D65, {0.708, 0.292}, {0.170, 0.797}, {0.131, 0.046}},
    [11] = {{0.314, 0.351}, {0.680, 0.320}, {0.265, 0.690}, {0.150, 0.060}},
    [12] = {SM_D65, {0.680, 0.320}, {0.265, 0.690}, {0.150, 0.060}},
    [22] = {SM_D65, {0.630, 0.340}, {0.295, 0.605}, {0.155, 0.077}},
};

/* Its transfer functions, but for those of high dynamic range, which no curve holds. */
static const sm_curve coded_curves[] = {
    [1] = {1 / 0.45, 0.099, 4.5, .knee = 0.081},
    [4] = {.gamma = 2.2},
    [5] = {.gamma = 2.8},
    [6] = {1 / 0.45, 0.099, 4.5, .knee = 0.081},
    [7] = {1 / 0.45, 0.1115, 4, .knee = 0.0913},
    [8] = {.gamma = 1},
    [13] = SM_SRGB_CURVE,
    [14] = {1 / 0.45, 0.099, 4.5, .knee = 0.081},
    [15] = {1 / 0.45, 0.099, 4.5, .knee = 0.081},
    [17] = {.gamma = 2.6},
};

void sm_state_code_points(sm_header *header, unsigned primaries, unsigned transfer) {
    if (primaries >= SM_COUNT(coded_primaries) || coded_primaries[primaries].white.y == 0 ||
        transfer >= SM_COUNT(coded_curves) || coded_curves[transfer].gamma == 0)
        return;
    const sm_curve curve = coded_curves[transfer];
    sm_state_colour(header, &(sm_colour_space){coded_primaries[primaries], {curve, curve, curve}});
}
