/* absdiff in C: bands of rows side by side, whose statistics are then added in order. */
#include <stdlib.h>
#include <string.h>

#include "kernels/ops/absdiff/difference.h"
#include "kernels/runtime/cpu/parallel.h"

/* Pixels to a span: few enough for the stack, and for 32-bit sums of squared bytes. */
enum { SPAN = 512, BYTES_SPAN = 2048 };

typedef struct {
    sm_difference d;
    int band;
    sm_changes *changes; /* of each band */
    union {
        double aligned;
        uint8_t bytes[SPAN * SM_MAX_CHANNELS * sizeof(double)];
    } flat; /* a span of the value, or of zeros */
} work;

static int span_of(sm_shape shape) {
    return shape.dtype == SM_U8 ? BYTES_SPAN : SPAN;
}

/* A span function writes `count` distances, flags those that pass the threshold in `above`, and
 * adds them to the sums. */
typedef void span_function(const sm_difference *d, void *to, const void *a, const void *b,
                           int count, uint8_t *above, sm_changes *changes);

#define INTEGER_SPAN(name, tag, T, Unsigned, Sum)                                                  \
    SM_VECTORISED static void name(const sm_difference *d, void *restrict to, const void *a,       \
                                   const void *b, int count, uint8_t *restrict above,              \
                                   sm_changes *changes) {                                          \
        const Unsigned threshold = (Unsigned)sm_whole_threshold(d);                                \
        const Unsigned peak = (Unsigned)sm_dtype_peak(tag);                                        \
        Unsigned max = 0;                                                                          \
        Sum sum = 0, squares = 0;                                                                  \
        for (int i = 0; i < count; i++) {                                                          \
            const T x = ((const T *)a)[i], y = ((const T *)b)[i];                                  \
            const Unsigned whole = (Unsigned)SM_MAX(x, y) - (Unsigned)SM_MIN(x, y);                \
            const Unsigned distance = SM_MIN(whole, peak);                                         \
            ((T *)to)[i] = (T)distance;                                                            \
            above[i] = distance > threshold;                                                       \
            max = SM_MAX(max, distance);                                                           \
            sum += distance;                                                                       \
            squares += (Sum)distance * distance;                                                   \
        }                                                                                          \
        changes->sum += (double)sum;                                                               \
        changes->squares += (double)squares;                                                       \
        changes->max = SM_MAX(changes->max, max);                                                  \
    }

#define FLOAT_SPAN(name, tag, T)                                                                   \
    static void name(const sm_difference *d, void *to, const void *a, const void *b, int count,    \
                     uint8_t *above, sm_changes *changes) {                                        \
        sm_changes own = *changes;                                                                 \
        for (int i = 0; i < count; i++) {                                                          \
            const T x = ((const T *)a)[i], y = ((const T *)b)[i];                                  \
            const double distance = sm_distance(tag, x, y);                                        \
            ((T *)to)[i] = (T)distance;                                                            \
            above[i] = sm_changes_add(&own, sm_counted(distance, x, y), d->threshold);             \
        }                                                                                          \
        *changes = own;                                                                            \
    }

/* The sums are in the forms for which a compiler knows single instructions. */
SM_VECTORISED static void span_u8(const sm_difference *d, void *restrict to, const void *a,
                                  const void *b, int count, uint8_t *restrict above,
                                  sm_changes *changes) {
    const uint8_t threshold = (uint8_t)sm_whole_threshold(d), *x = a, *y = b;
    uint8_t max = 0, *distances = to;
    int sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        const uint8_t distance = distances[i] = (uint8_t)(SM_MAX(x[i], y[i]) - SM_MIN(x[i], y[i]));
        const int16_t difference = (int16_t)(x[i] - y[i]);
        above[i] = distance > threshold;
        max = SM_MAX(max, distance);
        sum += abs(x[i] - y[i]);
        squares += difference * difference;
    }
    changes->sum += sum;
    changes->squares += squares;
    changes->max = SM_MAX(changes->max, max);
}

INTEGER_SPAN(span_s8, SM_S8, int8_t, uint8_t, uint32_t)
INTEGER_SPAN(span_u16, SM_U16, uint16_t, uint16_t, uint64_t)
INTEGER_SPAN(span_s16, SM_S16, int16_t, uint16_t, uint64_t)
INTEGER_SPAN(span_s32, SM_S32, int32_t, uint32_t, double)
FLOAT_SPAN(span_f32, SM_F32, float)
FLOAT_SPAN(span_f64, SM_F64, double)

SM_INLINE int count_with(const uint8_t *above, int pixels, int channels) {
    uint16_t changed = 0;
    for (int x = 0; x < pixels; x++) {
        uint8_t any = 0;
        for (int c = 0; c < channels; c++)
            any |= above[x * channels + c];
        changed += any;
    }
    return changed;
}

SM_VECTORISED static int count_changed(const uint8_t *above, int pixels, int channels) {
    return channels == 1   ? count_with(above, pixels, 1)
           : channels == 2 ? count_with(above, pixels, 2)
           : channels == 3 ? count_with(above, pixels, 3)
                           : count_with(above, pixels, 4);
}

SM_VECTORISED static void rgba_distances(uint8_t *restrict to, const uint8_t *a, const uint8_t *b,
                                         int pixels) {
    for (size_t x = 0; x < (size_t)pixels; x++)
        for (int c = 0; c < 3; c++)
            to[3 * x + c] = sm_rgba_distance(a + 4 * x, b + 4 * x, c);
}

/* RGBA becomes distances first, which are then compared with zeros. */
static void fast_row(const work *w, int y, sm_changes *changes) {
    static span_function *const spans[SM_DTYPE_COUNT] = {span_u8,  span_s8,  span_u16, span_s16,
                                                         span_s32, span_f32, span_f64};
    const sm_difference *d = &w->d;
    const sm_shape shape = d->to.shape;
    const int span = span_of(shape);
    uint8_t above[BYTES_SPAN * SM_MAX_CHANNELS], distances[BYTES_SPAN * 3];
    for (int x = 0; x < shape.width; x += span) {
        const int pixels = SM_MIN(span, shape.width - x), count = pixels * shape.channels;
        const int at = x * sm_pixel_size(d->a.shape);
        const uint8_t *a = sm_row(&d->a, y) + at;
        const uint8_t *b = d->b.data ? sm_row(&d->b, y) + at : w->flat.bytes;
        if (d->rgba) {
            rgba_distances(distances, a, b, pixels);
            a = distances;
            b = w->flat.bytes;
        }
        spans[shape.dtype](d, sm_row(&d->to, y) + x * sm_pixel_size(shape), a, b, count, above,
                           changes);
        const uint8_t *first = memchr(above, 1, count), *last = memrchr(above, 1, count);
        if (first) {
            changes->changed += count_changed(above, pixels, shape.channels);
            sm_changes_span(changes, x + (int)(first - above) / shape.channels,
                            x + (int)(last - above) / shape.channels, y);
        }
    }
    changes->pixels += shape.width;
}

static void run_band(void *context, int first, int end) {
    const work *w = context;
    const sm_difference d = w->d;
    sm_changes changes = sm_no_changes();
    for (int y = first; y < end; y++) {
        if (d.plain || d.rgba)
            fast_row(w, y, &changes);
        else
            for (int x = 0; x < d.to.shape.width; x++)
                sm_difference_pixel(&d, x, y, &changes);
    }
    w->changes[first / w->band] = changes;
}

void sm_absdiff_cpu(sm_call *call, sm_lane *lane, sm_difference d) {
    const sm_shape shape = d.to.shape;
    work w = {.d = d, .band = sm_band_rows(sm_tight_stride(shape))};
    const int bands = SM_CEIL_DIV(shape.height, w.band);
    w.changes = sm_lane_alloc(lane, bands * sizeof *w.changes);
    if (!w.changes)
        return;
    for (int i = 0; w.d.plain && !w.d.b.data && i < span_of(shape) * shape.channels; i++)
        sm_set_sample(w.flat.bytes, shape.dtype, i, w.d.value[i % shape.channels]);
    sm_lane_rows(lane, shape.height, sm_tight_stride(shape), run_band, &w);
    for (int i = 1; i < bands && sm_lane_ok(lane); i++)
        sm_changes_merge(&w.changes[0], &w.changes[i]);
    sm_call_fetch_measurements(call, lane, w.changes, sizeof *w.changes);
}
