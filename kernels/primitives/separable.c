#include "kernels/primitives/separable.h"

#include <string.h>

#include "kernels/runtime/cpu/parallel.h"

enum { WEIGHT_WORK = 16 }; /* of making one */
enum { RUN = 256 };        /* pixels whose sums down the columns are kept at once */

typedef struct {
    const sm_lane *lane;
    const sm_separable *s;
} filtering;

__attribute__((flatten)) static void across_rows(void *context, int first, int end) {
    const filtering *f = context;
    const sm_separable s = *f->s;
    const int width = s.to.shape.width;
    const size_t work = sizeof(float) * s.across.taps * s.to.shape.channels;
    size_t spent = 0;
    for (int y = first; y < end; y++)
        for (int x = 0; x < width && !sm_lane_is_late_after(f->lane, &spent, work); x++)
            sm_filter_any_across(&s, x, y);
}

SM_VECTORISED static void add_row(float *restrict sums, const float *row, float weight, int count) {
    for (int i = 0; i < count; i++)
        sums[i] += weight * row[i];
}

static void down_rows(void *context, int first, int end) {
    const filtering *f = context;
    const sm_separable s = *f->s;
    const int channels = s.to.shape.channels;
    size_t spent = 0;
    for (int y = first; y < end; y++) {
        for (int left = 0; left < s.to.shape.width; left += RUN) {
            const int count = SM_MIN(RUN, s.to.shape.width - left);
            float sums[RUN * SM_MAX_CHANNELS] = {0};
            for (int k = 0;
                 k < s.down.taps &&
                 !sm_lane_is_late_after(f->lane, &spent, sizeof(float) * count * channels);
                 k++)
                add_row(sums,
                        (const float *)sm_row(&s.middle, s.down.starts[y] + k) + left * channels,
                        s.down.weights[(size_t)y * s.down.taps + k].real, count * channels);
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

static size_t table_size(int outputs, int taps) {
    return (size_t)outputs * (sizeof(int) + taps * sizeof(float));
}

void sm_plan_separable(sm_call *call, sm_shape to, sm_shape from, int taps_across, int taps_down) {
    const sm_shape middle = middle_of(to, from);
    call->host_scratch = table_size(to.width, taps_across) + table_size(to.height, taps_down);
    call->scratch = call->host_scratch + sm_image_size(middle);
    call->work = (double)to.width * to.channels *
                     ((double)middle.height * taps_across + (double)to.height * taps_down) +
                 WEIGHT_WORK * (double)call->host_scratch / sizeof(float);
    call->host_scratch += sizeof(double) * ((size_t)taps_across + taps_down);
}

/* Fills `table` on the host, and returns the weights as they lie in `copy`. */
static sm_weights tabulate(sm_lane *lane, uint8_t *table, const uint8_t *copy, int outputs,
                           sm_weighting w, bool fixed) {
    int *starts = (int *)table;
    sm_weight *to = (sm_weight *)(starts + outputs);
    double *row = sm_lane_staging(lane, w.taps * sizeof *row);
    size_t spent = 0;
    for (int i = 0;
         row && i < outputs && !sm_lane_is_late_after(lane, &spent, WEIGHT_WORK * (size_t)w.taps);
         i++, to += w.taps) {
        starts[i] = w.fill(w.context, i, w.taps, memset(row, 0, w.taps * sizeof *row));
        for (int k = 0; k < w.taps; k++)
            to[k] = fixed ? (sm_weight){.fixed = (int)(row[k] * (1 << SM_WEIGHT_BITS) +
                                                       copysign(0.5, row[k]))}
                          : (sm_weight){.real = (float)row[k]};
    }
    return (sm_weights){w.taps, (const int *)copy,
                        (const sm_weight *)(copy + outputs * sizeof *starts)};
}

void sm_run_separable(sm_lane *lane, sm_separable s, sm_weighting across, sm_weighting down) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_run_separable_cuda)};
    const sm_shape to = s.to.shape;
    const size_t first = table_size(to.width, across.taps),
                 size = first + table_size(to.height, down.taps);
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
