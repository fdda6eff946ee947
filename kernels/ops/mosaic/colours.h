/* The arithmetic of a mosaic's colours, for both back ends. */
#pragma once

#include <math.h>

#include "kernels/ops/mosaic/layout.h"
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
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no area is empty */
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

/* The cells of level 0 over a picture, and the patches across and down in any cell. */
typedef struct {
    int columns, rows, cuts;
} sm_grid;

typedef struct {
    sm_range x, y;
} sm_area;

/* A cell's patches are numbered row by row. */
SM_SHARED sm_area sm_patch_area(sm_grid g, sm_shape shape, sm_cell cell, int patch) {
    const sm_area area = {sm_patch_range(cell.column * g.cuts + patch % g.cuts,
                                         g.columns * g.cuts << cell.level, shape.width),
                          sm_patch_range(cell.row * g.cuts + patch / g.cuts,
                                         g.rows * g.cuts << cell.level, shape.height)};
    return area;
}

SM_SHARED uint64_t sm_area_size(sm_area a) {
    return (uint64_t)(a.x.end - a.x.first) * (a.y.end - a.y.first);
}

/* A length along a side, in units of which a pixel has `unit`. */
typedef struct {
    unsigned first, end, unit;
} sm_reach;

/* How much of pixel `index` lies within it. */
SM_SHARED unsigned sm_share_of(sm_reach r, unsigned index) {
    return SM_MIN((index + 1) * r.unit, r.end) - SM_MAX(index * r.unit, r.first);
}

SM_SHARED void sm_mean_over(uint8_t *to, const sm_image *picture, sm_reach across, sm_reach down) {
    sm_colour_sum sum = {{0}};
    for (unsigned j = down.first / down.unit; j * down.unit < down.end; j++) {
        const uint64_t height = sm_share_of(down, j);
        for (unsigned i = across.first / across.unit; i * across.unit < across.end; i++)
            sm_add_pixel(&sum, sm_row(picture, (int)j), picture->shape, (int)i,
                         height * sm_share_of(across, i));
    }
    sm_put_mean(to, sum, (uint64_t)(across.end - across.first) * (down.end - down.first));
}

/* A scaled pixel is the mean over its own length, or over one source pixel's if that is larger,
 * which interpolates. */
SM_SHARED sm_reach sm_scaled_reach(unsigned pixel, unsigned size, unsigned side) {
    const unsigned middle = (2 * pixel + 1) * side, half = SM_MAX(side, size);
    const sm_reach r = {SM_MAX(middle, half) - half, SM_MIN(middle + half, 2 * size * side),
                        2 * size};
    return r;
}

/* Pixel (x, y) of a picture that is scaled to `size`. */
SM_SHARED void sm_scaled_pixel(uint8_t *to, const sm_image *picture, sm_extent size, int x, int y) {
    sm_mean_over(to, picture, sm_scaled_reach(x, size.width, picture->shape.width),
                 sm_scaled_reach(y, size.height, picture->shape.height));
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
