/* What absdiff means, pixel by pixel, for both back ends. Each also has a faster way for inputs of
 * one layout, which gives the same results. */
#pragma once

#include <limits.h>
#include <math.h>

#include "kernels/primitives/flatten.h"
#include "kernels/primitives/mask.h"
#include "kernels/primitives/promote.h"
#include "kernels/runtime/op.h"

SM_BEGIN_C

typedef struct {
    sm_image to, a, b, mask;       /* `b` and `mask` have no pixels when absent */
    double value[SM_MAX_CHANNELS]; /* in place of `b`: the colours, then alpha */
    double threshold;
    bool plain; /* one shape without alpha, no mask, and a value that the type holds */
    bool rgba;  /* two pictures of one size in 8-bit RGBA, and no mask */
} sm_difference;

/* Statistics of some pixels. Sums of 8 and 16-bit samples are whole numbers, which doubles add
 * exactly up to 2^53. Each back end adds in a fixed order, so larger sums are repeatable too. */
typedef struct {
    double pixels, changed, sum, squares, max;
    int left, top, right, bottom; /* of the changed pixels, inclusive */
} sm_changes;

SM_SHARED sm_changes sm_no_changes(void) {
    const sm_changes none = {0, 0, 0, 0, 0, INT_MAX, INT_MAX, -1, -1};
    return none;
}

SM_SHARED void sm_changes_span(sm_changes *c, int left, int right, int y) {
    c->left = SM_MIN(c->left, left);
    c->right = SM_MAX(c->right, right);
    c->top = SM_MIN(c->top, y);
    c->bottom = SM_MAX(c->bottom, y);
}

SM_SHARED void sm_changes_merge(sm_changes *c, const sm_changes *more) {
    c->pixels += more->pixels;
    c->changed += more->changed;
    c->sum += more->sum;
    c->squares += more->squares;
    c->max = SM_MAX(c->max, more->max);
    c->left = SM_MIN(c->left, more->left);
    c->top = SM_MIN(c->top, more->top);
    c->right = SM_MAX(c->right, more->right);
    c->bottom = SM_MAX(c->bottom, more->bottom);
}

/* The difference of two samples of an integer type passes the threshold if it is above this. */
SM_SHARED int64_t sm_whole_threshold(const sm_difference *d) {
    return (int64_t)SM_MIN(d->threshold, sm_dtype_peak(d->to.shape.dtype));
}

/* |a - b| as the output holds it. */
SM_SHARED double sm_distance(sm_dtype dtype, double a, double b) {
    if (dtype == SM_F32)
        return fabsf((float)a - (float)b);
    const double distance = fabs(a - b);
    return dtype == SM_F64 ? distance : SM_MIN(distance, sm_dtype_peak(dtype));
}

/* What a distance counts for. A NaN is no change between two NaNs or equal infinities, and an
 * infinite one otherwise. */
SM_SHARED double sm_counted(double distance, double a, double b) {
    if (!isnan(distance))
        return distance;
    return a == b || (isnan(a) && isnan(b)) ? 0 : (double)INFINITY;
}

/* Adds one sample to the statistics, and says whether it changed. */
SM_SHARED bool sm_changes_add(sm_changes *c, double counted, double threshold) {
    c->sum += counted;
    c->squares += counted * counted;
    c->max = SM_MAX(c->max, counted);
    return counted > threshold;
}

/* One channel of a pixel, in each of the two inputs. */
typedef struct {
    double a, b;
} sm_pair;

SM_SHARED sm_pair sm_pair_at(const sm_difference *d, int x, int y, int c) {
    const sm_pair pair = {sm_promoted(&d->a, d->to.shape, x, y, c),
                          d->b.data ? sm_promoted(&d->b, d->to.shape, x, y, c) : d->value[c]};
    return pair;
}

/* The distance within a pair, and what it counts for. */
SM_SHARED double sm_pair_distance(sm_dtype dtype, sm_pair pair, double *counted) {
    const double distance = sm_distance(dtype, pair.a, pair.b);
    *counted = sm_counted(distance, pair.a, pair.b);
    return distance;
}

/* For a pixel that both inputs have. Colours are compared as they lie on white, and none differs by
 * less than alpha does. Returns whether it changed. */
SM_SHARED bool sm_compare_pixel(const sm_difference *d, int x, int y, sm_changes *changes) {
    const sm_shape shape = d->to.shape;
    sm_pair alpha = {0, 0};
    double floor = 0, floor_counted = 0;
    bool changed = false, opaque = true;
    if (d->a.shape.alpha || d->b.shape.alpha) {
        alpha = sm_pair_at(d, x, y, shape.channels);
        floor = sm_pair_distance(shape.dtype, alpha, &floor_counted);
        opaque = floor == 0 && alpha.a == sm_dtype_peak(shape.dtype);
    }
    for (int c = 0; c < shape.channels; c++) {
        sm_pair colour = sm_pair_at(d, x, y, c);
        if (!opaque) {
            colour.a = sm_on_white(colour.a, alpha.a, shape.dtype);
            colour.b = sm_on_white(colour.b, alpha.b, shape.dtype);
        }
        double counted;
        const double distance = sm_pair_distance(shape.dtype, colour, &counted);
        changed |= sm_changes_add(changes, SM_MAX(counted, floor_counted), d->threshold);
        sm_set_sample(sm_row(&d->to, y), shape.dtype, x * shape.channels + c,
                      floor > distance ? floor : distance);
    }
    return changed;
}

/* For a pixel that is masked, or is padding. */
SM_SHARED void sm_fill_pixel(const sm_difference *d, int x, int y, double distance,
                             sm_changes *changes) {
    const sm_shape shape = d->to.shape;
    for (int c = 0; c < shape.channels; c++) {
        sm_changes_add(changes, distance, d->threshold);
        sm_set_sample(sm_row(&d->to, y), shape.dtype, x * shape.channels + c, distance);
    }
}

SM_SHARED void sm_difference_pixel(const sm_difference *d, int x, int y, sm_changes *changes) {
    if (sm_is_masked(&d->mask, x, y)) {
        sm_fill_pixel(d, x, y, 0, changes);
        return;
    }
    const bool padding = !sm_covers(&d->a, x, y) || (d->b.data && !sm_covers(&d->b, x, y));
    if (padding)
        sm_fill_pixel(d, x, y, sm_dtype_peak(d->to.shape.dtype), changes);
    changes->pixels++;
    if (padding || sm_compare_pixel(d, x, y, changes)) {
        changes->changed++;
        sm_changes_span(changes, x, x, y);
    }
}

/* The same distance in colour `c` of two pixels of 8-bit RGBA. */
SM_SHARED uint8_t sm_rgba_distance(const uint8_t *a, const uint8_t *b, int c) {
    const uint8_t x = (uint8_t)sm_byte_on_white(a[c], a[3]),
                  y = (uint8_t)sm_byte_on_white(b[c], b[3]);
    const uint8_t colour = SM_MAX(x, y) - SM_MIN(x, y),
                  alpha = SM_MAX(a[3], b[3]) - SM_MIN(a[3], b[3]);
    return SM_MAX(colour, alpha);
}

typedef struct {
    sm_image to;
    sm_difference done;
} sm_change_mask;

/* Padding and NaN are changes or not whatever the difference shows, so those are judged again. */
SM_SHARED void sm_mark_change(const sm_change_mask *m, int x, int y) {
    const sm_difference *d = &m->done;
    const sm_shape shape = d->to.shape;
    sm_changes changes = sm_no_changes();
    if (sm_dtype_is_float(shape.dtype) || !sm_covers(&d->a, x, y) ||
        (d->b.data && !sm_covers(&d->b, x, y)))
        sm_difference_pixel(d, x, y, &changes);
    else
        for (int c = 0; c < shape.channels; c++)
            changes.changed +=
                sm_sample(sm_row(&d->to, y), shape.dtype, x * shape.channels + c) > d->threshold;
    sm_row(&m->to, y)[x] = changes.changed > 0 ? UINT8_MAX : 0;
}

/* They make the call's measurements, which are an sm_changes. */
void sm_absdiff_cpu(sm_call *call, sm_lane *lane, sm_difference d);
void sm_absdiff_cuda(sm_call *call, sm_lane *lane, sm_difference d);

SM_END_C
