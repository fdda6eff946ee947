#include "kernels/primitives/layers.h"

#include <string.h>

#include "kernels/runtime/cpu/parallel.h"

sm_shape sm_shape_on(sm_shape shape, const sm_value *colour) {
    const double *c = colour->numbers;
    const int colours = c[0] == c[1] && c[1] == c[2] ? sm_colours(shape) : 3;
    shape.alpha = c[3] < UINT8_MAX;
    shape.channels = colours + shape.alpha;
    return shape;
}

void sm_set_background(sm_layers *l, const sm_value *colour) {
    memcpy(l->background, colour->numbers, sizeof l->background);
}

/* Around a small picture, such as a watermark, the one below is only copied. */
__attribute__((flatten)) SM_VECTORISED static void lay_rows(void *context, int first, int end) {
    const sm_layers l = *(const sm_layers *)context;
    const bool copies = l.below.data && sm_same_shape(l.below.shape, l.to.shape);
    const int left = copies ? SM_MAX(l.at.x, 0) : 0, width = l.to.shape.width;
    const int right = copies ? SM_MIN(l.at.x + l.above.shape.width, width) : width;
    for (int y = first; y < end; y++) {
        if (copies && l.to.data != l.below.data)
            memcpy(sm_row(&l.to, y), sm_row(&l.below, y), sm_row_size(l.to.shape));
        if (!copies || (y >= l.at.y && y < l.at.y + l.above.shape.height))
            for (int x = left; x < right; x++)
                sm_lay_pixel(&l, x, y);
    }
}

static void lay_on_cpu(sm_lane *lane, const sm_layers *l) {
    sm_lane_rows(lane, l->to.shape.height, l->to.stride, lay_rows, (void *)l);
}

void sm_lay(sm_lane *lane, const sm_layers *l) {
    static __typeof__(lay_on_cpu) *const on[] = {lay_on_cpu, SM_IF_CUDA(sm_lay_cuda)};
    if (sm_lane_ok(lane))
        on[lane->backend->id](lane, l);
}
