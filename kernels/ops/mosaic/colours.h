/* The arithmetic of a mosaic's colours, for both back ends. */
#pragma once

#include <math.h>

#include "kernels/ops/mosaic/tiles.h"
#include "kernels/primitives/flatten.h"

typedef enum { SM_LAB, SM_RGB, SM_EUCLIDEAN } sm_metric;

typedef struct {
    uint64_t rgb[3];
} sm_colour_sum;

/* Adds a pixel of a u8 or u16 picture, as 8-bit RGB on white. */
SM_SHARED void sm_add_pixel(sm_colour_sum *sum, const uint8_t *row, sm_shape shape, int x,
                            uint64_t weight) {
    const int step = sm_colours(shape) >= 3;
    const bool plain = shape.dtype == SM_U8 && !shape.alpha;
    for (int c = 0; c < 3; c++)
        sum->rgb[c] += weight * (plain ? row[x * shape.channels + c * step]
                                       : sm_reduced_sample(row, shape, SM_U8, x, c * step));
}

SM_SHARED void sm_put_mean(uint8_t *to, sm_colour_sum sum, uint64_t weight) {
    const bool narrow = weight < 1 << 23; /* which divides much faster */
    for (int c = 0; c < 3; c++)
        to[c] = (uint8_t)(narrow ? (uint32_t)(sum.rgb[c] + weight / 2) / (uint32_t)weight
                                 : (sum.rgb[c] + weight / 2) / weight);
}

typedef struct {
    int first, end;
} sm_range;

/* The pixels of patch `index`, of `count` along a side. With more patches than pixels, it has one.
 */
SM_SHARED sm_range sm_patch_range(int index, int count, int side) {
    const int first = (int)((int64_t)index * side / count);
    const int end = (int)((int64_t)(index + 1) * side / count);
    const sm_range range = {first, SM_MAX(end, first + 1)};
    return range;
}

/* Patches of a picture, numbered cell by cell and then row by row within the cell. */
typedef struct {
    int columns, rows, cuts;
} sm_grid;

typedef struct {
    sm_range x, y;
} sm_area;

SM_SHARED sm_area sm_patch_area(sm_grid g, sm_shape shape, int patch) {
    const int cell = patch / (g.cuts * g.cuts), inner = patch % (g.cuts * g.cuts);
    const sm_area area = {
        sm_patch_range(cell % g.columns * g.cuts + inner % g.cuts, g.columns * g.cuts, shape.width),
        sm_patch_range(cell / g.columns * g.cuts + inner / g.cuts, g.rows * g.cuts, shape.height)};
    return area;
}

SM_SHARED uint64_t sm_area_size(sm_area a) {
    return (uint64_t)(a.x.end - a.x.first) * (a.y.end - a.y.first);
}

/* Pixel (x, y) of a square picture scaled to `size`: the mean over the pixel's own area, or over
 * one source pixel's if that is larger, which interpolates. Lengths are in 1 / (2 * size) pixels.
 */
SM_SHARED void sm_scaled_pixel(uint8_t *to, const sm_image *square, int size, int x, int y) {
    const int side = square->shape.width, unit = 2 * size, reach = SM_MAX(side, size);
    const int left = SM_MAX((2 * x + 1) * side - reach, 0),
              top = SM_MAX((2 * y + 1) * side - reach, 0);
    const int right = SM_MIN((2 * x + 1) * side + reach, unit * side);
    const int bottom = SM_MIN((2 * y + 1) * side + reach, unit * side);
    sm_colour_sum sum = {{0}};
    for (int j = top / unit; j * unit < bottom; j++) {
        const uint64_t height = SM_MIN((j + 1) * unit, bottom) - SM_MAX(j * unit, top);
        for (int i = left / unit; i * unit < right; i++)
            sm_add_pixel(&sum, sm_row(square, j), square->shape, i,
                         height * (SM_MIN((i + 1) * unit, right) - SM_MAX(i * unit, left)));
    }
    sm_put_mean(to, sum, (uint64_t)(right - left) * (bottom - top));
}

/* sRGB's 256 levels as linear light. */
typedef struct {
    double levels[256];
} sm_linear;

SM_SHARED double sm_lab_curve(double t) {
    return t > 0.008856 ? cbrt(t) : 7.787 * t + 16.0 / 116;
}

/* CIELAB under D65, rounded: L from 0 to 100, and 128 added to a and b. */
SM_SHARED void sm_to_lab(uint8_t *to, const uint8_t *rgb, const sm_linear *linear) {
    const double r = linear->levels[rgb[0]], g = linear->levels[rgb[1]], b = linear->levels[rgb[2]];
    const double x = sm_lab_curve((0.412453 * r + 0.357580 * g + 0.180423 * b) / 0.95047);
    const double y = sm_lab_curve(0.212671 * r + 0.715160 * g + 0.072169 * b);
    const double z = sm_lab_curve((0.019334 * r + 0.119193 * g + 0.950227 * b) / 1.08883);
    to[0] = (uint8_t)(116 * y - 15.5);
    to[1] = (uint8_t)(500 * (x - y) + 128.5);
    to[2] = (uint8_t)(200 * (y - z) + 128.5);
}

/* A feature is the bytes that a cost is taken over: three for each patch, with a fourth for
 * `euclidean`, and then zeros up to this size. */
SM_SHARED int sm_feature_size(sm_metric metric, int cuts) {
    return SM_ROUND_UP(cuts * cuts * (metric == SM_EUCLIDEAN ? 4 : 3), 64);
}

/* Returns the sum of its bytes' squares. */
SM_SHARED uint32_t sm_make_feature(uint8_t *to, const uint8_t *patches, sm_metric metric, int cuts,
                                   bool mirrored, const sm_linear *linear) {
    const int size = sm_feature_size(metric, cuts), step = metric == SM_EUCLIDEAN ? 4 : 3;
    uint32_t norm = 0;
    for (int i = 0; i < cuts * cuts; i++) {
        const uint8_t *rgb = patches + 3 * (mirrored ? i + cuts - 1 - 2 * (i % cuts) : i);
        uint8_t colour[4] = {rgb[0], rgb[1], rgb[2], 0};
        if (metric == SM_LAB)
            sm_to_lab(colour, rgb, linear);
        for (int c = 0; c < 4; c++) {
            if (c < step)
                to[i * step + c] = colour[c];
            norm += colour[c] * colour[c];
        }
    }
    for (int i = cuts * cuts * step; i < size; i++)
        to[i] = 0;
    return norm;
}
