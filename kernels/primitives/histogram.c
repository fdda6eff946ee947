#include "kernels/primitives/histogram.h"

static void count_channel(sm_lane *lane, uint64_t *counts, const sm_image *picture, int channel) {
    const sm_image image = *picture;
    size_t spent = 0;
    for (int y = 0; y < image.shape.height && !sm_lane_is_late_after(lane, &spent, image.stride);
         y++)
        for (int x = 0; x < image.shape.width; x++) {
            const int level = sm_counted_level(sm_row(&image, y), image.shape, channel, x);
            counts[SM_MAX(level, 0)] += level >= 0;
        }
    sm_lane_go_on(lane);
}

static void on_cpu(sm_lane *lane, uint64_t *counts, const sm_image *picture, int first,
                   int channels) {
    for (int c = 0; c < channels && sm_lane_ok(lane); c++)
        count_channel(lane, counts + c * sm_histogram_size(picture->shape) / sizeof *counts,
                      picture, first + c);
}

uint64_t *sm_fetch_histograms(sm_lane *lane, const sm_image *picture, int first, int channels) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_count_levels_cuda)};
    const size_t size = channels * sm_histogram_size(picture->shape);
    uint64_t *counts = sm_lane_alloc(lane, size), *copy = sm_lane_staging(lane, size);
    sm_lane_fill(lane, counts, 0, size);
    if (sm_lane_ok(lane))
        run[lane->backend->id](lane, counts, picture, first, channels);
    sm_lane_copy(lane, copy, counts, size);
    sm_lane_free(lane, counts);
    return copy;
}
