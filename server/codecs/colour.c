#include "server/codecs/colour.h"

#include <lcms2.h>
#include <stdlib.h>

#include "kernels/cpu/parallel.h"

enum { LEVELS = 6, WORTH_OPTIMISING = 1 << 12 };

/* Grey stays grey, with sRGB's curve. */
static cmsHPROFILE make_target(cmsContext context, bool grey) {
    if (!grey)
        return cmsCreate_sRGBProfileTHR(context);
    const double numbers[] = {2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
    cmsToneCurve *curve = cmsBuildParametricToneCurve(context, 4, numbers);
    cmsHPROFILE profile = curve ? cmsCreateGrayProfileTHR(context, cmsD50_xyY(), curve) : NULL;
    cmsFreeToneCurve(curve);
    return profile;
}

static cmsHTRANSFORM make_transform(sm_shape shape, sm_bytes profile) {
    const bool grey = sm_colours(shape) == 1;
    if (profile.size == 0 || (shape.dtype != SM_U8 && shape.dtype != SM_U16))
        return NULL;
    const cmsUInt32Number layout = COLORSPACE_SH(grey ? PT_GRAY : PT_RGB) | EXTRA_SH(shape.alpha) |
                                   CHANNELS_SH(sm_colours(shape)) |
                                   BYTES_SH(sm_dtype_size(shape.dtype));
    /* The tables that it would make for grey and for 16 bits are coarse in the shadows. */
    const bool plain =
        grey || shape.dtype == SM_U16 || (size_t)shape.width * shape.height < WORTH_OPTIMISING;
    cmsHPROFILE from = cmsOpenProfileFromMem(profile.data, (cmsUInt32Number)profile.size);
    cmsHPROFILE to = from ? make_target(NULL, grey) : NULL;
    cmsHTRANSFORM transform =
        to ? cmsCreateTransform(from, layout, to, layout, INTENT_PERCEPTUAL,
                                cmsFLAGS_NOCACHE | (plain ? cmsFLAGS_NOOPTIMIZE : 0))
           : NULL;
    if (to)
        cmsCloseProfile(to);
    if (from)
        cmsCloseProfile(from);
    return transform;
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
    const sm_image *image;
    cmsHTRANSFORM transform;
} conversion;

static void convert_rows(void *context, int first, int end) {
    const conversion *c = context;
    for (int y = first; y < end; y++)
        cmsDoTransform(c->transform, sm_row(c->image, y), sm_row(c->image, y),
                       c->image->shape.width);
}

void sm_convert_to_srgb(const sm_image *image, sm_bytes profile) {
    conversion c = {image, sm_differs_from_srgb(image->shape, profile)
                               ? make_transform(image->shape, profile)
                               : NULL};
    if (!c.transform)
        return;
    sm_parallel_rows(image->shape.height, image->stride, convert_rows, &c);
    cmsDeleteTransform(c.transform);
}
