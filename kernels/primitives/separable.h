/* A filter along the rows and then down the columns, with weights of its own for each output. Sums
 * are in floats and in the order of the taps, so both back ends give the same bits. */
#pragma once

#include "kernels/primitives/remap.h"
#include "kernels/runtime/op.h"

SM_BEGIN_C

enum { SM_WEIGHT_BITS = 22 };

typedef union {
    float real;
    int fixed; /* with SM_WEIGHT_BITS after the point */
} sm_weight;

/* The weights of an axis, as a row of `taps` for each output. */
typedef struct {
    int taps;
    /* All outputs but so many at each end share one row, which moves on by one input for each. 0
     * gives every output a row of its own. */
    int margin;
} sm_weight_layout;

/* Output i is the sum of weight k of its row times input starts[i] + k. */
typedef struct {
    int taps;
    int margin, shared; /* `shared` outputs after the one at `margin` have that one's row */
    const int *starts;
    const sm_weight *rows;
} sm_weights;

SM_SHARED const sm_weight *sm_weights_of(const sm_weights *w, int output) {
    return w->rows + (size_t)(output - SM_CLAMP(output - w->margin, 0, w->shared)) * w->taps;
}

typedef struct {
    sm_image to, from;
    sm_image middle; /* f32, with the width of `to` and the height of `from` */
    sm_weights across, down;
    float alpha_unit; /* colours count by their alpha, in multiples of this */
    bool as_pillow;   /* for u8: the weights across are fixed, and an opaque middle is rounded */
} sm_separable;

SM_SHARED float sm_load_float(const uint8_t *row, sm_dtype dtype, int index) {
    return dtype == SM_U8 ? (float)row[index] : (float)sm_sample(row, dtype, index);
}

/* Halves go up, as in Pillow. */
SM_SHARED float sm_round_byte(float value) {
    return floorf(SM_CLAMP(value, 0.0f, 255.0f) + 0.5f);
}

SM_SHARED bool sm_all_opaque(const uint8_t *from, int channels, int count) {
    uint8_t all = UINT8_MAX;
    for (int k = 1; k <= count; k++)
        all &= from[k * channels - 1];
    return all == UINT8_MAX;
}

/* A middle that is off by one could make an output off by two, so this is Pillow's to the bit. */
SM_SHARED void sm_sum_bytes(float *sums, const uint8_t *from, int channels,
                            const sm_weight *weights, int taps, bool premultiplies) {
    int wholes[SM_MAX_CHANNELS] = {0};
    for (int k = 0; k < taps; k++)
        for (int c = 0; c < SM_MAX_CHANNELS; c++)
            if (c < channels)
                wholes[c] += weights[k].fixed * from[k * channels + c];
    for (int c = 0; c < SM_MAX_CHANNELS; c++) {
        const int level = (wholes[c] + (1 << (SM_WEIGHT_BITS - 1))) >> SM_WEIGHT_BITS;
        sums[c] = (float)(SM_CLAMP(level, 0, UINT8_MAX) *
                          (premultiplies && c < channels - 1 ? UINT8_MAX : 1));
    }
}

/* The type and the channels come apart from `s`, so that a caller can make them constants. */
SM_SHARED void sm_filter_across(const sm_separable *s, sm_dtype dtype, int channels, int x, int y) {
    const int taps = s->across.taps;
    const sm_weight *weights = sm_weights_of(&s->across, x);
    const uint8_t *from =
        sm_row(&s->from, y) + s->across.starts[x] * channels * sm_dtype_size(dtype);
    const bool premultiplies = channels % 2 == 0 && s->from.shape.alpha;
    const float per_unit = 1 / s->alpha_unit;
    const bool whole = s->as_pillow && (!premultiplies || sm_all_opaque(from, channels, taps));
    float sums[SM_MAX_CHANNELS] = {0};
    if (whole)
        sm_sum_bytes(sums, from, channels, weights, taps, premultiplies);
    for (int k = 0; !whole && k < taps; k++) {
        float weight =
            s->as_pillow ? (float)weights[k].fixed / (1 << SM_WEIGHT_BITS) : weights[k].real;
        const float alpha =
            premultiplies ? sm_load_float(from, dtype, (k + 1) * channels - 1) * per_unit : 1;
        if (sm_dtype_is_float(dtype) && alpha == 0)
            continue; /* a hidden NaN would survive a weight of 0 */
        weight *= alpha;
        for (int c = 0; c < SM_MAX_CHANNELS; c++)
            if (c < channels)
                sums[c] += premultiplies && c == channels - 1
                               ? weight
                               : weight * sm_load_float(from, dtype, k * channels + c);
    }
    for (int c = 0; c < SM_MAX_CHANNELS; c++)
        if (c < channels)
            ((float *)sm_row(&s->middle, y))[x * channels + c] = sums[c];
}

SM_SHARED void sm_filter_any_across(const sm_separable *s, int x, int y) {
    const sm_shape shape = s->from.shape;
    if (shape.dtype == SM_U8 && shape.channels == 1)
        sm_filter_across(s, SM_U8, 1, x, y);
    else if (shape.dtype == SM_U8 && shape.channels == 3)
        sm_filter_across(s, SM_U8, 3, x, y);
    else if (shape.dtype == SM_U8 && shape.channels == 4)
        sm_filter_across(s, SM_U8, 4, x, y);
    else
        sm_filter_across(s, shape.dtype, shape.channels, x, y);
}

/* Writes channel `c` of a pixel from its sum and that of its last channel. */
SM_SHARED void sm_store_filtered(const sm_separable *s, int x, int y, int c, float sum,
                                 float last) {
    const sm_shape shape = s->to.shape;
    if (shape.alpha && c == shape.channels - 1)
        sum *= s->alpha_unit;
    else if (shape.alpha && last != 1)
        sum = last > 0 ? sum / last : 0;
    if (shape.dtype == SM_U8)
        sm_row(&s->to, y)[x * shape.channels + c] = (uint8_t)sm_round_byte(sum);
    else
        sm_set_sample(sm_row(&s->to, y), shape.dtype, x * shape.channels + c,
                      sm_saturated(sum, shape.dtype));
}

/* Fills in the start and the `taps` weights, which are zeros so far, of output `index`. */
typedef struct {
    sm_weight_layout layout;
    int (*fill)(const void *context, int index, int taps, double *weights);
    const void *context;
} sm_weighting;

/* Adds to the call's estimates. */
void sm_plan_separable(sm_call *call, sm_shape to, sm_shape from, sm_weight_layout across,
                       sm_weight_layout down);

/* Takes `s` with its two images and its switches. */
void sm_run_separable(sm_lane *lane, sm_separable s, sm_weighting across, sm_weighting down);
void sm_run_separable_cuda(sm_lane *lane, const sm_separable *s);

SM_END_C
