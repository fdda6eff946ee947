/* Which pixels of two pictures look different, by pixelmatch's rules: a distance in YIQ (Kotsarenko
 * and Ramos), less what is only anti-aliasing (Vysniauskas). Ties compare doubles exactly, so the
 * order of the arithmetic is part of the rules. */
#pragma once

#include "kernels/primitives/flatten.h"
#include "kernels/primitives/mask.h"

SM_BEGIN_C

typedef enum { SM_ALIKE, SM_ANTIALIASED, SM_CHANGED, SM_IGNORED } sm_pixel_verdict;

enum { SM_TALLY_SIDE = 8 };

/* Of a square of pixels. The edges are those of the changed ones, within the square, inclusive. */
typedef struct {
    uint8_t changed, antialiased, ignored, left, top, right, bottom;
} sm_tally;

typedef struct {
    sm_image to, inputs[2], mask;
    int width, height;
    uint32_t *pixels[2]; /* the inputs as RGBA, with red lowest, padded to one size */
    uint8_t *verdicts;
    sm_tally *tallies;
    double most; /* of the squared distance between pixels that are alike */
    bool checkered, excuses;
} sm_comparison;

SM_SHARED int sm_part(uint32_t pixel, int channel) {
    return (int)(pixel >> 8 * channel & UINT8_MAX);
}

SM_SHARED uint32_t sm_as_rgba(const sm_image *image, int x, int y) {
    const sm_shape s = image->shape;
    const uint8_t *row = sm_row(image, y);
    uint32_t pixel = s.alpha ? 0 : 0xff000000;
    for (int c = 0; c < 3 + s.alpha; c++) {
        const int at = x * s.channels + (c == 3 ? s.channels - 1 : s.channels < 3 ? 0 : c);
        pixel |= sm_byte_sample(row, s.dtype, at) << 8 * c;
    }
    return pixel;
}

SM_SHARED void sm_pack_pixels(const sm_comparison *c, int x, int y) {
    for (int i = 0; i < 2; i++)
        c->pixels[i][(size_t)y * c->width + x] =
            sm_covers(&c->inputs[i], x, y) ? sm_as_rgba(&c->inputs[i], x, y) : 0;
}

typedef struct {
    double y, i, q;
} sm_yiq;

SM_SHARED sm_yiq sm_yiq_of(double r, double g, double b) {
    const sm_yiq yiq = {r * 0.29889531 + g * 0.58662247 + b * 0.11448223,
                        r * 0.59597799 - g * 0.27417610 - b * 0.32180189,
                        r * 0.21147017 - g * 0.52261711 + b * 0.31114694};
    return yiq;
}

SM_SHARED sm_yiq sm_yiq_on_white(uint32_t pixel) {
    const double opacity = sm_part(pixel, 3) == UINT8_MAX ? 1 : sm_part(pixel, 3) / 255.0;
    double rgb[3];
    for (int c = 0; c < 3; c++)
        rgb[c] = 255 + (sm_part(pixel, c) - 255) * opacity;
    return sm_yiq_of(rgb[0], rgb[1], rgb[2]);
}

/* The checker is really noise, from the offset of the pixel's first byte. */
SM_SHARED sm_yiq sm_delta_on_checker(uint32_t a, uint32_t b, size_t index) {
    const int over_a = sm_part(a, 3), over_b = sm_part(b, 3);
    double rgb[3];
    for (int c = 0; c < 3; c++) {
        rgb[c] = sm_part(a, c) - sm_part(b, c);
        if (over_a == UINT8_MAX && over_b == UINT8_MAX)
            continue;
        const double period = c == 1 ? 1.618033988749895 : 2.618033988749895;
        const int ground = c > 0 && (uint64_t)(4.0 * (double)index / period) % 2 ? 207 : 48;
        rgb[c] =
            (sm_part(a, c) * over_a - sm_part(b, c) * over_b - ground * (over_a - over_b)) / 255.0;
    }
    return sm_yiq_of(rgb[0], rgb[1], rgb[2]);
}

SM_SHARED sm_yiq sm_delta(const sm_comparison *c, uint32_t a, uint32_t b, size_t index) {
    if (c->checkered)
        return sm_delta_on_checker(a, b, index);
    const sm_yiq first = sm_yiq_on_white(a), second = sm_yiq_on_white(b);
    const sm_yiq delta = {first.y - second.y, first.i - second.i, first.q - second.q};
    return delta;
}

SM_SHARED bool sm_on_border(const sm_comparison *c, int x, int y) {
    return x == 0 || y == 0 || x == c->width - 1 || y == c->height - 1;
}

/* Whether three neighbours have a pixel's bytes, in both pictures. The border counts for one. */
SM_SHARED bool sm_is_flat(const sm_comparison *c, int x, int y) {
    for (int i = 0; i < 2; i++) {
        const uint32_t own = c->pixels[i][(size_t)y * c->width + x];
        int alike = sm_on_border(c, x, y) - 1;
        for (int v = SM_MAX(y - 1, 0); v <= SM_MIN(y + 1, c->height - 1); v++)
            for (int u = SM_MAX(x - 1, 0); u <= SM_MIN(x + 1, c->width - 1); u++)
                alike += c->pixels[i][(size_t)v * c->width + u] == own;
        if (alike < 3)
            return false;
    }
    return true;
}

/* It lies on a slope between a darker and a brighter neighbour, of which one is flat. */
SM_SHARED bool sm_is_antialiased(const sm_comparison *c, const uint32_t *pixels, int x, int y) {
    const size_t index = (size_t)y * c->width + x;
    struct {
        double step;
        int x, y;
    } brightest = {0, 0, 0}, darkest = {0, 0, 0};
    int level = sm_on_border(c, x, y) - 1;
    for (int u = SM_MAX(x - 1, 0); u <= SM_MIN(x + 1, c->width - 1); u++) {
        for (int v = SM_MAX(y - 1, 0); v <= SM_MIN(y + 1, c->height - 1); v++) {
            const double step =
                sm_delta(c, pixels[index], pixels[(size_t)v * c->width + u], index).y;
            level += step == 0;
            if (step < brightest.step)
                brightest.step = step, brightest.x = u, brightest.y = v;
            if (step > darkest.step)
                darkest.step = step, darkest.x = u, darkest.y = v;
        }
    }
    return level < 3 && brightest.step != 0 && darkest.step != 0 &&
           (sm_is_flat(c, brightest.x, brightest.y) || sm_is_flat(c, darkest.x, darkest.y));
}

SM_SHARED sm_pixel_verdict sm_verdict_at(const sm_comparison *c, int x, int y) {
    const size_t index = (size_t)y * c->width + x;
    if (sm_is_masked(&c->mask, x, y))
        return SM_IGNORED;
    if (c->pixels[0][index] == c->pixels[1][index])
        return SM_ALIKE;
    const sm_yiq d = sm_delta(c, c->pixels[0][index], c->pixels[1][index], index);
    if (0.5053 * d.y * d.y + 0.299 * d.i * d.i + 0.1957 * d.q * d.q <= c->most)
        return SM_ALIKE;
    for (int i = 0; c->excuses && i < 2; i++)
        if (sm_is_antialiased(c, c->pixels[i], x, y))
            return SM_ANTIALIASED;
    return SM_CHANGED;
}

SM_SHARED uint8_t sm_faded(const sm_comparison *c, uint32_t pixel) {
    const double shade = sm_yiq_of(sm_part(pixel, 0), sm_part(pixel, 1), sm_part(pixel, 2)).y - 255;
    return (uint8_t)(255 + (c->checkered ? shade * 0.1 * sm_part(pixel, 3) / 255
                                         : shade * (0.1 * sm_part(pixel, 3) / 255)));
}

/* An output of one channel is a mask. */
SM_SHARED void sm_judge_pixel(const sm_comparison *c, int x, int y) {
    const size_t index = (size_t)y * c->width + x;
    const sm_pixel_verdict verdict = sm_verdict_at(c, x, y);
    const bool shown = verdict == SM_CHANGED || verdict == SM_ANTIALIASED;
    c->verdicts[index] = (uint8_t)verdict;
    uint8_t *to = sm_row(&c->to, y) + x * c->to.shape.channels;
    if (c->to.shape.channels == 1) {
        *to = verdict == SM_CHANGED ? UINT8_MAX : 0;
        return;
    }
    const uint8_t grey = shown ? 0 : sm_faded(c, c->pixels[0][index]);
    to[0] = shown ? UINT8_MAX : grey;
    to[1] = verdict == SM_ANTIALIASED ? UINT8_MAX : grey;
    to[2] = grey;
}

SM_SHARED void sm_tally_square(const sm_comparison *c, int column, int row) {
    const int left = column * SM_TALLY_SIDE, top = row * SM_TALLY_SIDE;
    sm_tally t = {0, 0, 0, SM_TALLY_SIDE, SM_TALLY_SIDE, 0, 0};
    for (int y = 0; y < SM_MIN(SM_TALLY_SIDE, c->height - top); y++) {
        for (int x = 0; x < SM_MIN(SM_TALLY_SIDE, c->width - left); x++) {
            const uint8_t verdict = c->verdicts[(size_t)(top + y) * c->width + left + x];
            t.antialiased += verdict == SM_ANTIALIASED;
            t.ignored += verdict == SM_IGNORED;
            if (verdict != SM_CHANGED)
                continue;
            t.changed++;
            t.left = SM_MIN(t.left, x), t.right = SM_MAX(t.right, x);
            t.top = SM_MIN(t.top, y), t.bottom = y;
        }
    }
    c->tallies[(size_t)row * SM_CEIL_DIV(c->width, SM_TALLY_SIDE) + column] = t;
}

SM_END_C
