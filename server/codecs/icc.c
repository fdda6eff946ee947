/* The tables come from a transform in floats to linear light, which Little CMS does not clip. It is
 * only asked what it gives, so whatever it does about intents and black points is in them. */
#include "server/codecs/icc.h"

#include <lcms2.h>
#include <math.h>
#include <string.h>

#include "kernels/base/host.h"
#include "server/codecs/colour_tables.h"
#include "server/codecs/stoppable.h"

/* Points along a side of a grid. Steps of 5 and of 11.6 levels make 2.2 and 4.5 MB. */
enum { RGB_POINTS = 52, CMYK_POINTS = 23 };
_Static_assert(16 * CMYK_POINTS * CMYK_POINTS * CMYK_POINTS * CMYK_POINTS + 4 * SM_ENCODING_SIZE <=
                   SM_LARGEST_COLOUR_TABLES,
               "the largest tables are within their bound");

enum {
    ROW = 256,
    ROW_WORK = 64 << 10
}; /* points that are filled at once, and their cost in bytes */

typedef struct {
    cmsHTRANSFORM to_light;
    int colours, points, count;
    float *table;
    const sm_colour_transform *transform;
} filling;

/* Grey stays grey. */
static cmsHPROFILE make_linear_srgb(bool grey) {
    cmsToneCurve *line = cmsBuildGamma(NULL, 1);
    cmsHPROFILE profile = !line  ? NULL
                          : grey ? cmsCreateGrayProfile(cmsD50_xyY(), line)
                                 : cmsCreate_sRGBProfile();
    for (int c = 0; profile && !grey && c < 3; c++)
        cmsWriteTag(profile,
                    c == 0   ? cmsSigRedTRCTag
                    : c == 1 ? cmsSigGreenTRCTag
                             : cmsSigBlueTRCTag,
                    line);
    if (line)
        cmsFreeToneCurve(line);
    return profile;
}

static cmsHTRANSFORM join(cmsHPROFILE from, int colours) {
    cmsHPROFILE to = make_linear_srgb(colours == 1);
    if (!to)
        return NULL;
    cmsHTRANSFORM transform =
        cmsCreateTransform(from,
                           colours == 1   ? TYPE_GRAY_FLT
                           : colours == 3 ? TYPE_RGB_FLT
                                          : TYPE_CMYK_FLT,
                           to, colours == 1 ? TYPE_GRAY_FLT : TYPE_RGB_FLT, INTENT_PERCEPTUAL,
                           cmsFLAGS_NOCACHE | cmsFLAGS_NOOPTIMIZE);
    cmsCloseProfile(to);
    return transform;
}

/* Little CMS gives inks as percentages. */
static void fill_grid_rows(void *context, int first, int end) {
    const filling *f = context;
    const float step = (f->colours == 4 ? 100.0f : 1.0f) / (float)(f->points - 1);
    for (int i = first * ROW; i < SM_MIN(end * ROW, f->count); i++) {
        float samples[4], *light = f->table + 4 * i;
        for (int c = 0, rest = i; c < f->colours; c++, rest /= f->points)
            samples[c] = step * (float)(rest % f->points);
        cmsDoTransform(f->to_light, samples, light, 1);
        light[3] = 0;
    }
}

/* The light of a pixel that has only one channel. */
static void light_of(const filling *f, int channel, float value, float light[3]) {
    float samples[3] = {0};
    samples[channel] = value;
    light[1] = light[2] = 0;
    cmsDoTransform(f->to_light, samples, light, 1);
}

/* A channel's light always has the direction of its primary, a column of the matrix. Its curve is
 * how much of that there is. */
static void fill_curve_rows(void *context, int first, int end) {
    const filling *f = context;
    const sm_colour_transform *t = f->transform;
    for (int i = first * ROW; i < end * ROW; i++) {
        const int channel = i / f->points;
        float light[3];
        double along = 0, length = 0;
        light_of(f, channel, (float)(i % f->points) / (float)(f->points - 1), light);
        for (int c = 0; c < 3; c++) {
            along += ((double)light[c] - t->black[c]) * t->matrix[c][channel];
            length += (double)t->matrix[c][channel] * t->matrix[c][channel];
        }
        f->table[i] = (float)(along / length);
    }
}

/* False if a primary has no light, so that curves cannot describe the profile. */
static bool find_matrix(const filling *f, sm_colour_transform *t) {
    light_of(f, 0, 0, t->black);
    for (int channel = 0; channel < f->colours; channel++) {
        float light[3], most = 0;
        light_of(f, channel, 1, light);
        for (int c = 0; c < 3; c++)
            most = fmaxf(most, fabsf(t->matrix[c][channel] = light[c] - t->black[c]));
        if (!(most > 1e-3f))
            return false;
    }
    return true;
}

static void fill_encoding(float *table, double peak) {
    for (int i = 0; i < SM_ENCODING_SIZE; i++) {
        const double light = fmin((double)i / SM_ENCODING_STEPS, 1);
        table[i] = (float)(0.5 + peak * (light <= 0.0031308 ? 12.92 * light
                                                            : 1.055 * pow(light, 1 / 2.4) - 0.055));
    }
}

/* Near 0, a little light is many levels. */
static bool is_srgb(const sm_colour_transform *t, sm_shape shape) {
    enum { LEVELS = 6, COUNT = LEVELS * LEVELS * LEVELS };
    const int colours = sm_colours(shape);
    const double unit = sm_dtype_peak(shape.dtype) / UINT8_MAX;
    uint16_t before[3 * COUNT], after[3 * COUNT];
    for (int i = 0, place = 1; i < 3 * COUNT; i++, place = i % 3 ? place * LEVELS : 1)
        sm_set_sample((uint8_t *)before, shape.dtype, i,
                      unit * (i / 3 / place % LEVELS) * UINT8_MAX / (LEVELS - 1));
    const sm_shape row = {3 * COUNT / colours, 1, colours, shape.dtype, false};
    sm_convert_colour_rows(
        &(sm_colour_conversion){{row, 0, (uint8_t *)after}, {row, 0, (uint8_t *)before}, *t, false},
        0, 1);
    for (int i = 0; i < 3 * COUNT; i++) {
        const double was = sm_sample((uint8_t *)before, shape.dtype, i) / unit;
        if (fabs(rint(sm_sample((uint8_t *)after, shape.dtype, i) / unit) - was) > (was ? 1 : 8))
            return false;
    }
    return true;
}

static bool fill(sm_colour_transform *t, filling *f, bool has_curves, sm_shape shape,
                 const sm_cancel_token *cancel, sm_error *error) {
    const double peak = sm_dtype_peak(shape.dtype);
    t->method = has_curves && find_matrix(f, t) ? SM_BY_CURVES : SM_BY_GRID;
    const bool grid = t->method == SM_BY_GRID;
    f->points = t->points = !grid ? (int)peak + 1 : f->colours == 4 ? CMYK_POINTS : RGB_POINTS;
    f->count = grid ? (int)lrint(pow(f->points, f->colours)) : f->colours * f->points;
    t->size = sizeof(float) * (SM_ENCODING_SIZE + (size_t)f->count * (grid ? 4 : 1));
    float *tables = sm_host_alloc(t->size);
    if (!tables)
        return sm_fail_memory(error);
    t->tables = memset(tables, 0, t->size);
    f->table = tables + SM_ENCODING_SIZE;
    fill_encoding(tables, peak);
    sm_cancellable_rows(cancel, SM_CEIL_DIV(f->count, ROW), ROW_WORK,
                        grid ? fill_grid_rows : fill_curve_rows, f);
    const bool ok = sm_cancel_check(cancel, error);
    if (!ok || (f->colours < 4 && is_srgb(t, shape))) {
        sm_host_free(tables);
        *t = (sm_colour_transform){0};
    }
    return ok;
}

bool sm_icc_tabulate(sm_colour_transform *to, sm_shape shape, sm_bytes profile,
                     const sm_cancel_token *cancel, sm_error *error) {
    *to = (sm_colour_transform){0};
    cmsHPROFILE from = cmsOpenProfileFromMem(profile.data, (cmsUInt32Number)profile.size);
    if (!from)
        return true;
    filling f = {join(from, sm_colours(shape)), .colours = sm_colours(shape), .transform = to};
    const bool has_curves =
        f.colours == 1 || (f.colours == 3 && cmsIsMatrixShaper(from) &&
                           !cmsIsTag(from, cmsSigAToB0Tag) && !cmsIsTag(from, cmsSigDToB0Tag));
    cmsCloseProfile(from);
    if (!f.to_light)
        return true;
    const bool ok = fill(to, &f, has_curves, shape, cancel, error);
    cmsDeleteTransform(f.to_light);
    return ok;
}
