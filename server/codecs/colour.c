#include "server/codecs/colour.h"

#include <lcms2.h>
#include <stdlib.h>
#include <string.h>

#include "server/codecs/stoppable.h"

enum { LEVELS = 6, WORTH_OPTIMISING = 1 << 12 };

const sm_colour_space sm_srgb = {{SM_D65, {0.64, 0.33}, {0.30, 0.60}, {0.15, 0.06}},
                                 {SM_SRGB_CURVE, SM_SRGB_CURVE, SM_SRGB_CURVE}};

static cmsToneCurve *make_curve(const sm_curve *c) {
    if (c->count)
        return cmsBuildTabulatedToneCurve16(NULL, c->count, c->table);
    if (c->slope == 0)
        return cmsBuildGamma(NULL, c->gamma);
    const double numbers[] = {c->gamma, 1 / (1 + c->offset), c->offset / (1 + c->offset),
                              1 / c->slope, c->knee};
    return cmsBuildParametricToneCurve(NULL, 4, numbers);
}

static cmsCIExyY with_light(sm_chromaticity point) {
    return (cmsCIExyY){point.x, point.y, 1};
}

static cmsHPROFILE make_source(const sm_colour_space *space, bool grey) {
    const sm_primaries *p = &space->primaries;
    const cmsCIExyY white = with_light(p->white);
    const cmsCIExyYTRIPLE corners = {with_light(p->red), with_light(p->green), with_light(p->blue)};
    cmsToneCurve *curves[3];
    for (int i = 0; i < 3; i++)
        curves[i] = make_curve(&space->curves[i]);
    cmsHPROFILE profile = !curves[0] || !curves[1] || !curves[2] ? NULL
                          : grey ? cmsCreateGrayProfile(cmsD50_xyY(), curves[1])
                                 : cmsCreateRGBProfile(&white, &corners, curves);
    cmsFreeToneCurveTriple(curves);
    return profile;
}

void sm_make_profile(const sm_colour_space *space, bool grey, sm_buffer *to) {
    enum { DATE = 24 };
    static const uint8_t date[12] = {2000 >> 8, 2000 & 255, 0, 1, 0, 1};
    cmsHPROFILE profile = make_source(space, grey);
    cmsUInt32Number size = 0;
    if (!profile)
        return;
    if (cmsSaveProfileToMem(profile, NULL, &size) && sm_buffer_reserve(to, size) &&
        cmsSaveProfileToMem(profile, to->data, &size)) {
        to->size = size;
        memcpy(to->data + DATE, date, sizeof date);
    }
    cmsCloseProfile(profile);
}

/* Grey stays grey, with sRGB's curve. */
static cmsHPROFILE make_target(bool grey) {
    if (!grey)
        return cmsCreate_sRGBProfile();
    cmsToneCurve *curve = make_curve(sm_srgb.curves);
    cmsHPROFILE profile = curve ? cmsCreateGrayProfile(cmsD50_xyY(), curve) : NULL;
    cmsFreeToneCurve(curve);
    return profile;
}

static cmsUInt32Number layout_of(sm_shape shape) {
    const int colours = sm_colours(shape);
    return COLORSPACE_SH(colours == 1   ? PT_GRAY
                         : colours == 3 ? PT_RGB
                                        : PT_CMYK) |
           EXTRA_SH(shape.alpha) | CHANNELS_SH(colours) | BYTES_SH(sm_dtype_size(shape.dtype));
}

/* Closes `from`, which may be NULL. */
static cmsHTRANSFORM transform_from(cmsHPROFILE from, cmsUInt32Number layout, sm_shape shape,
                                    bool plain) {
    cmsHPROFILE to = from ? make_target(sm_colours(shape) == 1) : NULL;
    cmsHTRANSFORM transform =
        to ? cmsCreateTransform(from, layout, to, layout_of(shape), INTENT_PERCEPTUAL,
                                cmsFLAGS_NOCACHE | (plain ? cmsFLAGS_NOOPTIMIZE : 0))
           : NULL;
    if (to)
        cmsCloseProfile(to);
    if (from)
        cmsCloseProfile(from);
    return transform;
}

static cmsHTRANSFORM join(sm_bytes profile, cmsUInt32Number layout, sm_shape shape) {
    if (profile.size == 0 || (shape.dtype != SM_U8 && shape.dtype != SM_U16))
        return NULL;
    /* The tables that it would make for grey and for 16 bits are coarse in the shadows. */
    const bool plain = sm_colours(shape) == 1 || shape.dtype == SM_U16 ||
                       (size_t)shape.width * shape.height < WORTH_OPTIMISING;
    return transform_from(cmsOpenProfileFromMem(profile.data, (cmsUInt32Number)profile.size),
                          layout, shape, plain);
}

static cmsHTRANSFORM make_transform(sm_shape shape, sm_bytes profile) {
    return sm_colours(shape) % 2 ? join(profile, layout_of(shape), shape) : NULL;
}

bool sm_differs_from_srgb(sm_shape shape, sm_bytes profile) {
    uint8_t before[3 * LEVELS * LEVELS * LEVELS], after[sizeof before];
    const int colours = sm_colours(shape);
    cmsHTRANSFORM transform = make_transform((sm_shape){1, 1, colours, SM_U8, false}, profile);
    if (!transform)
        return false;
    for (int i = 0, place = 1; i < SM_COUNT(before); i++, place = i % 3 ? place * LEVELS : 1)
        before[i] = (uint8_t)(i / 3 / place % LEVELS * UINT8_MAX / (LEVELS - 1));
    cmsDoTransform(transform, before, after, sizeof before / colours);
    cmsDeleteTransform(transform);
    for (int i = 0; i < SM_COUNT(before); i++)
        if (abs(before[i] - after[i]) >
            (before[i] ? 1 : 8)) /* near 0, a little light is many levels */
            return true;
    return false;
}

typedef struct {
    const sm_image *to, *from;
    cmsHTRANSFORM transform;
    bool inverted, is_signed;
} conversion;

static void convert_rows(void *context, int first, int end) {
    const conversion *c = context;
    for (int y = first; y < end; y++)
        cmsDoTransform(c->transform, sm_row(c->from, y), sm_row(c->to, y), c->to->shape.width);
}

void sm_convert_to_srgb(const sm_image *image, sm_bytes profile, const sm_cancel_token *cancel) {
    conversion c = {image, image,
                    .transform = sm_differs_from_srgb(image->shape, profile)
                                     ? make_transform(image->shape, profile)
                                     : NULL};
    if (!c.transform)
        return;
    sm_cancellable_rows(cancel, image->shape.height, image->stride, convert_rows, &c);
    cmsDeleteTransform(c.transform);
}

static void mix_rows(void *context, int first, int end) {
    const conversion *c = context;
    const sm_dtype dtype = c->to->shape.dtype;
    const uint32_t peak = (uint32_t)sm_dtype_peak(dtype), flip = c->inverted ? 0 : peak;
    for (int y = first; y < end; y++) {
        for (int x = 0; x < c->to->shape.width; x++) {
            uint32_t light[4];
            for (int i = 0; i < 4; i++)
                light[i] = (uint32_t)sm_sample(sm_row(c->from, y), dtype,
                                               x * c->from->shape.channels + i) ^
                           flip;
            for (int i = 0; i < 3; i++) {
                const uint32_t value = (light[i] * light[3] + peak / 2) / peak;
                sm_set_sample(sm_row(c->to, y), dtype, x * c->to->shape.channels + i, value);
            }
        }
    }
}

static void copy_alpha(const sm_image *to, const sm_image *from, const sm_cancel_token *cancel) {
    const sm_shape s = to->shape;
    for (int y = 0; s.alpha && y < s.height && !sm_is_cancelled(cancel); y++)
        for (int x = 1; x <= s.width; x++)
            sm_set_sample(sm_row(to, y), s.dtype, x * s.channels - 1,
                          sm_sample(sm_row(from, y), s.dtype, x * from->shape.channels - 1));
}

void sm_inks_to_srgb(const sm_image *to, const sm_image *inks, bool inverted, sm_bytes profile,
                     const sm_cancel_token *cancel) {
    conversion c = {to, inks,
                    join(profile, layout_of(inks->shape) | FLAVOR_SH(inverted), to->shape),
                    .inverted = inverted};
    sm_cancellable_rows(cancel, to->shape.height, inks->stride,
                        c.transform ? convert_rows : mix_rows, &c);
    if (c.transform)
        cmsDeleteTransform(c.transform);
    copy_alpha(to, inks, cancel);
}

static void convert_lab_rows(void *context, int first, int end) {
    const conversion *c = context;
    const sm_shape s = c->to->shape;
    const uint32_t levels = (uint32_t)sm_dtype_peak(s.dtype) + 1, flip = c->is_signed * levels / 2;
    for (int y = first; y < end; y++) {
        for (int x = 0; x < s.width; x++) {
            double lab[3];
            for (int i = 0; i < 3; i++) {
                const uint32_t value =
                    (uint32_t)sm_sample(sm_row(c->from, y), s.dtype, x * s.channels + i);
                lab[i] =
                    i == 0 ? 100.0 * value / (levels - 1) : 256.0 * (value ^ flip) / levels - 128;
            }
            cmsDoTransform(c->transform, lab, sm_row(c->to, y) + x * sm_pixel_size(s), 1);
        }
    }
}

bool sm_lab_to_srgb(const sm_image *to, const sm_image *lab, bool is_signed,
                    const sm_cancel_token *cancel) {
    conversion c = {to, lab,
                    transform_from(cmsCreateLab4Profile(NULL), TYPE_Lab_DBL, to->shape, true),
                    .is_signed = is_signed};
    if (!c.transform)
        return false;
    sm_cancellable_rows(cancel, to->shape.height, lab->stride, convert_lab_rows, &c);
    cmsDeleteTransform(c.transform);
    copy_alpha(to, lab, cancel);
    return true;
}
