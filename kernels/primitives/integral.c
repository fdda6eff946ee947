#include "kernels/primitives/integral.h"

#include <string.h>

static void on_cpu(sm_lane *lane, const sm_integral *to, const sm_image *grey) {
    const size_t stride = to->width + 1;
    memset(to->sums, 0, stride * sizeof *to->sums);
    size_t spent = 0;
    for (int y = 0; y < to->height && !sm_lane_is_late_after(lane, &spent, 4 * stride); y++) {
        const uint8_t *pixels = sm_row(grey, y);
        const uint32_t *above = to->sums + y * stride;
        uint32_t *row = to->sums + (y + 1) * stride, sum = row[0] = 0;
        for (size_t x = 1; x < stride; x++)
            row[x] = above[x] + (sum += pixels[x - 1]);
    }
    sm_lane_go_on(lane);
}

sm_integral sm_make_integral(sm_lane *lane, const sm_image *grey) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_integrate_cuda)};
    const sm_integral in = {sm_lane_alloc(lane, sm_integral_size(grey->shape)), grey->shape.width,
                            grey->shape.height};
    if (in.sums)
        run[lane->backend->id](lane, &in, grey);
    return in;
}
