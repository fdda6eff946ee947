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
