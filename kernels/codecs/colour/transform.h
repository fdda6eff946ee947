/* Conversion to sRGB by tables, for both back ends. A pixel first becomes linear light on sRGB's
 * primaries, and is then clipped and encoded. Clipping comes last, so that no table has to follow
 * the edge of the gamut. Sums are in floats and in a fixed order, so both give the same bits. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

enum { SM_ENCODING_STEPS = 1 << 14 };

typedef enum {
    SM_BY_CURVES, /* each channel has a curve, and a matrix mixes them */
    SM_BY_GRID,   /* light is interpolated between evenly spaced points */
    SM_BY_MIXING, /* without a profile, each ink takes its share of the light */
} sm_colour_method;

typedef struct {
    sm_colour_method method;
    int points;                   /* along each side of the grid; or of each curve */
    float matrix[3][3], black[3]; /* by the output's channel */

    /* First sRGB's encoding of SM_ENCODING_STEPS + 1 levels of light, as floats on the scale of the
     * samples, with a half added for rounding. Then the curves, or the grid with 4 floats to a
     * point. */
    const float *tables;
    size_t size; /* of those, in bytes */
} sm_colour_transform;

enum { SM_ENCODING_SIZE = SM_ENCODING_STEPS + 4 }; /* floats, which keeps the grid aligned */

/* Both images have one type, u8 or u16, and both or neither have alpha, which is copied. `from` is
 * grey, RGB or CMYK, and unless it is CMYK it may be `to`. */
typedef struct {
    sm_image to, from;
    sm_colour_transform transform;
    bool inverted; /* the peak means no ink */
} sm_colour_conversion;

SM_SHARED uint32_t sm_encode_light(const float *encoding, float light, bool deep) {
    const float at = (light > 0 ? SM_MIN(light, 1.0f) : 0) * SM_ENCODING_STEPS;
    if (!deep)
        return (uint32_t)(int)encoding[(int)(at + 0.5f)];
    const float *near = encoding + (int)at;
    return (uint32_t)(int)(near[0] + (near[1] - near[0]) * (at - (float)(int)at));
}

SM_SHARED void sm_light_by_curves(const sm_colour_transform *t, const uint32_t *samples,
                                  int colours, float light[3]) {
    float linear[3] = {0};
    for (int c = 0; c < 3 && c < colours; c++)
        linear[c] = t->tables[SM_ENCODING_SIZE + c * t->points + samples[c]];
    for (int c = 0; c < 3; c++)
        light[c] = t->black[c] + t->matrix[c][0] * linear[0] + t->matrix[c][1] * linear[1] +
                   t->matrix[c][2] * linear[2];
}

/* Interpolates within a simplex: from the cell's lowest corner, along the axes in the order in
 * which the sample is furthest along them. */
SM_SHARED void sm_light_by_grid(const sm_colour_transform *t, const uint32_t *samples, int colours,
                                uint32_t peak, float light[3]) {
    uint32_t at = 0, parts[5] = {0}, strides[4] = {0};
    for (uint32_t c = 0, stride = 4; c < 4 && (int)c < colours; c++, stride *= t->points) {
        const uint32_t scaled = samples[c] * (t->points - 1);
        const uint32_t cell = SM_MIN(scaled / peak, (uint32_t)t->points - 2);
        at += cell * stride;
        parts[c] = scaled - cell * peak;
        strides[c] = stride;
    }
    for (int pass = 0; pass < 3; pass++) {
        for (int c = 0; c < 3 - pass; c++) {
            const bool swap = parts[c] < parts[c + 1];
            const uint32_t part = parts[c], stride = strides[c];
            parts[c] = swap ? parts[c + 1] : part;
            parts[c + 1] = swap ? part : parts[c + 1];
            strides[c] = swap ? strides[c + 1] : stride;
            strides[c + 1] = swap ? stride : strides[c + 1];
        }
    }
    light[0] = light[1] = light[2] = 0;
    for (int corner = 0; corner < 5 && corner <= colours; corner++) {
        const float weight =
            (float)((corner ? parts[corner - 1] : peak) - parts[corner]) * (1.0f / (float)peak);
        at += corner ? strides[corner - 1] : 0;
        for (int c = 0; c < 3; c++)
            light[c] += weight * t->tables[SM_ENCODING_SIZE + at + c];
    }
}

/* `colours` and `deep` describe `from`. They come apart so that a caller can make them constants.
 */
SM_SHARED void sm_convert_pixel(const sm_colour_conversion *k, int colours, bool deep, int x,
                                int y) {
    const sm_colour_transform *t = &k->transform;
    const uint32_t peak = deep ? UINT16_MAX : UINT8_MAX, flip = k->inverted ? peak : 0;
    const int outputs = SM_MIN(colours, 3), alpha = k->from.shape.alpha;
    const uint8_t *from = sm_row(&k->from, y) + x * (colours + alpha) * (1 + deep);
    uint8_t *to = sm_row(&k->to, y) + x * (outputs + alpha) * (1 + deep);
    uint32_t samples[4] = {0};
    float light[3] = {0};
    for (int c = 0; c < 4 && c < colours; c++)
        samples[c] = (deep ? ((const uint16_t *)from)[c] : from[c]) ^ flip;
    if (t->method == SM_BY_CURVES)
        sm_light_by_curves(t, samples, colours, light);
    else if (t->method == SM_BY_GRID)
        sm_light_by_grid(t, samples, colours, peak, light);
    for (int c = 0; c < 3 && c < outputs; c++) {
        const uint32_t value = t->method == SM_BY_MIXING
                                   ? ((peak - samples[c]) * (peak - samples[3]) + peak / 2) / peak
                                   : sm_encode_light(t->tables, light[c], deep);
        if (deep)
            ((uint16_t *)to)[c] = (uint16_t)value;
        else
            to[c] = (uint8_t)value;
    }
    for (int i = 0; alpha && i <= deep; i++)
        to[outputs * (1 + deep) + i] = from[colours * (1 + deep) + i];
}

/* Queues a conversion whose tables are on the host, and must last until the next wait. It takes
 * their size from the lane. */
void sm_convert_colours(sm_lane *lane, const sm_colour_conversion *conversion);

/* Converts rows of an sm_colour_conversion that is all on the host, as sm_parallel_rows asks. */
void sm_convert_colour_rows(void *conversion, int first, int end);

void sm_convert_colours_cuda(sm_lane *lane, const sm_colour_conversion *conversion);

SM_END_C
