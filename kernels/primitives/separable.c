#include "kernels/primitives/separable.h"

#include <string.h>

#include "kernels/runtime/cpu/parallel.h"

enum { WEIGHT_WORK = 16 }; /* of making one */
enum { RUN = 256 };        /* pixels whose sums down the columns are kept at once */

typedef struct {
    const sm_lane *lane;
    const sm_separable *s;
} filtering;

SM_VECTORISED static void add_row(float *restrict sums, const float *row, float weight, int count) {
    for (int i = 0; i < count; i++)
        sums[i] += weight * row[i];
}

SM_VECTORISED static void add_bytes(float *restrict sums, const uint8_t *row, float weight,
                                    int count) {
    for (int i = 0; i < count; i++)
        sums[i] += weight * (float)row[i];
}

/* Outputs that share their weights are summed side by side. Returns how many it has done. */
static int filter_run(const sm_separable *s, int x, int y) {
    const sm_shape from = s->from.shape;
    const int count = SM_MIN(RUN, s->across.margin + s->across.shared - x),
              samples = count * from.channels;
    if (x < s->across.margin || count < 2 || from.alpha || s->as_pillow ||
        (from.dtype != SM_U8 && from.dtype != SM_F32)) {
        sm_filter_any_across(s, x, y);
        return 1;
    }
    const sm_weight *weights = sm_weights_of(&s->across, x);
    float *sums =
        memset((float *)sm_row(&s->middle, y) + x * from.channels, 0, samples * sizeof(float));
    for (int k = 0, at = s->across.starts[x] * from.channels; k < s->across.taps;
         k++, at += from.channels)
        if (from.dtype == SM_U8)
            add_bytes(sums, sm_row(&s->from, y) + at, weights[k].real, samples);
        else
            add_row(sums, (const float *)sm_row(&s->from, y) + at, weights[k].real, samples);
    return count;
}

__attribute__((flatten)) static void across_rows(void *context, int first, int end) {
    const filtering *f = context;
    const sm_separable s = *f->s;
    const int width = s.to.shape.width;
    const size_t work = sizeof(float) * s.across.taps * s.to.shape.channels;
    size_t spent = 0;
    for (int y = first; y < end; y++)
        for (int x = 0, done = 1; x < width && !sm_lane_is_late_after(f->lane, &spent, done * work);
             x += done)
            done = filter_run(&s, x, y);
}

static void down_rows(void *context, int first, int end) {
    const filtering *f = context;
    const sm_separable s = *f->s;
    const int channels = s.to.shape.channels;
    size_t spent = 0;
    for (int y = first; y < end; y++) {
        const sm_weight *weights = sm_weights_of(&s.down, y);
        for (int left = 0; left < s.to.shape.width; left += RUN) {
            const int count = SM_MIN(RUN, s.to.shape.width - left);
            float sums[RUN * SM_MAX_CHANNELS] = {0};
            for (int k = 0;
                 k < s.down.taps &&
                 !sm_lane_is_late_after(f->lane, &spent, sizeof(float) * count * channels);
                 k++)
                add_row(sums,
                        (const float *)sm_row(&s.middle, s.down.starts[y] + k) + left * channels,
                        weights[k].real, count * channels);
            for (int x = 0; x < count; x++)
                for (int c = 0; c < channels; c++)
                    sm_store_filtered(&s, left + x, y, c, sums[x * channels + c],
                                      sums[(x + 1) * channels - 1]);
        }
    }
}

static void on_cpu(sm_lane *lane, const sm_separable *s) {
    filtering f = {lane, s};
    sm_lane_rows(lane, s->middle.shape.height, s->middle.stride, across_rows, &f);
    sm_lane_rows(lane, s->to.shape.height, s->middle.stride * s->down.taps, down_rows, &f);
}

static sm_shape middle_of(sm_shape to, sm_shape from) {
    return (sm_shape){to.width, from.height, to.channels, SM_F32, false};
}

static int shared_outputs(int outputs, sm_weight_layout layout) {
    return layout.margin ? SM_MAX(outputs - 2 * layout.margin - 1, 0) : 0;
}

static size_t table_size(int outputs, sm_weight_layout layout) {
    const size_t rows = outputs - shared_outputs(outputs, layout);
    return outputs * sizeof(int) + rows * layout.taps * sizeof(sm_weight);
}

void sm_plan_separable(sm_call *call, sm_shape to, sm_shape from, sm_weight_layout across,
                       sm_weight_layout down) {
    const sm_shape middle = middle_of(to, from);
    const size_t tables = table_size(to.width, across) + table_size(to.height, down);
    call->scratch += tables + sm_image_size(middle);
    call->host_scratch += tables + sizeof(double) * ((size_t)across.taps + down.taps);
    call->work += (double)to.width * to.channels *
                      ((double)middle.height * across.taps + (double)to.height * down.taps) +
                  WEIGHT_WORK * (double)tables / sizeof(float);
}

/* Fills `table` on the host, and returns the weights as they lie in `copy`. */
static sm_weights tabulate(sm_lane *lane, uint8_t *table, const uint8_t *copy, int outputs,
                           sm_weighting w, bool fixed) {
    const int taps = w.layout.taps, margin = w.layout.margin;
    const int shared = shared_outputs(outputs, w.layout);
    int *starts = (int *)table;
    sm_weight *to = (sm_weight *)(starts + outputs);
    double *row = sm_lane_staging(lane, taps * sizeof *row);
    size_t spent = 0;
    for (int i = 0; row && i < outputs; i++) {
        if (i > margin && i <= margin + shared) {
            starts[i] = starts[i - 1] + 1;
            continue;
        }
        if (sm_lane_is_late_after(lane, &spent, WEIGHT_WORK * (size_t)taps))
            break;
        starts[i] = w.fill(w.context, i, taps, memset(row, 0, taps * sizeof *row));
        for (int k = 0; k < taps; k++)
            *to++ = fixed ? (sm_weight){.fixed = (int)(row[k] * (1 << SM_WEIGHT_BITS) +
                                                       copysign(0.5, row[k]))}
                          : (sm_weight){.real = (float)row[k]};
    }
    return (sm_weights){taps, margin, shared, (const int *)copy,
                        (const sm_weight *)(copy + outputs * sizeof *starts)};
}

void sm_run_separable(sm_lane *lane, sm_separable s, sm_weighting across, sm_weighting down) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_run_separable_cuda)};
    const sm_shape to = s.to.shape;
    const size_t first = table_size(to.width, across.layout),
                 size = first + table_size(to.height, down.layout);
    const uint8_t *copy = sm_lane_alloc(lane, size);
    uint8_t *tables = sm_lane_image(lane, &s.middle, middle_of(to, s.from.shape))
                          ? sm_lane_staging(lane, size)
                          : NULL;
    if (!tables)
        return;
    s.across = tabulate(lane, tables, copy, to.width, across, s.as_pillow);
    s.down = tabulate(lane, tables + first, copy + first, to.height, down, false);
    sm_lane_copy(lane, (void *)copy, tables, size);
    if (sm_lane_go_on(lane))
        run[lane->backend->id](lane, &s);
}
