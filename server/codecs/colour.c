#include "server/codecs/colour.h"

#include <lcms2.h>
#include <string.h>

#include "server/codecs/colour_tables.h"
#include "server/codecs/stoppable.h"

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

void sm_describe_profile(sm_bytes profile, char *to, size_t size) {
    cmsHPROFILE opened = profile.size ? cmsOpenProfileFromMem(profile.data, profile.size) : NULL;
    memset(to, 0, size);
    if (!opened)
        return;
    cmsGetProfileInfoASCII(opened, cmsInfoDescription, "en", "US", to, size - 1);
    cmsCloseProfile(opened);
    for (; *to; to++)
        *to = (char)(*to >= ' ' && *to <= '~' ? *to : '?');
}

bool sm_convert_to_srgb(const sm_image *to, const sm_image *from, bool inverted, sm_bytes profile,
                        const sm_cancel_token *cancel, sm_error *error) {
    sm_error own = {SM_OK, ""};
    const sm_colour_transform *t = sm_take_colour_transform(from->shape, profile, cancel, &own);
    if (t)
        sm_cancellable_rows(cancel, to->shape.height, from->stride, sm_convert_colour_rows,
                            &(sm_colour_conversion){*to, *from, *t, inverted});
    sm_give_colour_transform(t);
    return own.code == SM_OK || sm_fail(error, own.code, "%s", own.detail);
}

/* CIELAB */

static cmsHTRANSFORM make_lab_transform(sm_shape to) {
    const cmsUInt32Number layout = COLORSPACE_SH(PT_RGB) | EXTRA_SH(to.alpha) | CHANNELS_SH(3) |
                                   BYTES_SH(sm_dtype_size(to.dtype));
    cmsHPROFILE profiles[] = {cmsCreateLab4Profile(NULL), cmsCreate_sRGBProfile()};
    cmsHTRANSFORM transform =
        profiles[0] && profiles[1]
            ? cmsCreateTransform(profiles[0], TYPE_Lab_DBL, profiles[1], layout, INTENT_PERCEPTUAL,
                                 cmsFLAGS_NOCACHE | cmsFLAGS_NOOPTIMIZE)
            : NULL;
    for (int i = 0; i < SM_COUNT(profiles); i++)
        if (profiles[i])
            cmsCloseProfile(profiles[i]);
    return transform;
}

typedef struct {
    const sm_image *to, *from;
    cmsHTRANSFORM transform;
    bool is_signed;
} conversion;

static void copy_alpha(const sm_image *to, const sm_image *from, const sm_cancel_token *cancel) {
    const sm_shape s = to->shape;
    for (int y = 0; s.alpha && y < s.height && !sm_is_cancelled(cancel); y++)
        for (int x = 1; x <= s.width; x++)
            sm_set_sample(sm_row(to, y), s.dtype, x * s.channels - 1,
                          sm_sample(sm_row(from, y), s.dtype, x * from->shape.channels - 1));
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
    conversion c = {to, lab, make_lab_transform(to->shape), .is_signed = is_signed};
    if (!c.transform)
        return false;
    sm_cancellable_rows(cancel, to->shape.height, lab->stride, convert_lab_rows, &c);
    cmsDeleteTransform(c.transform);
    copy_alpha(to, lab, cancel);
    return true;
}
