#include "kernels/grey/grey.h"

#include "kernels/cpu/parallel.h"
#include "kernels/op.h"

typedef struct {
    sm_image to, from;
    sm_grey_kind kind;
} greying;

static void grey_rows(void *context, int first, int end) {
    const greying g = *(const greying *)context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < g.to.shape.width; x++)
            sm_grey_pixel(&g.to, &g.from, g.kind, x, y);
}

static void on_cpu(sm_lane *lane, const sm_image *to, const sm_image *from, sm_grey_kind kind) {
    (void)lane;
    sm_parallel_rows(to->shape.height, from->stride, grey_rows, &(greying){*to, *from, kind});
}

bool sm_make_grey(sm_lane *lane, sm_image *to, const sm_image *from, sm_grey_kind kind) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_make_grey_cuda)};
    const sm_shape shape = sm_grey_shape(from->shape, kind);
    if (kind != SM_GREY_MASK && from->shape.channels == 1 && from->shape.dtype == shape.dtype)
        *to = *from;
    else if (sm_lane_image(lane, to, shape))
        run[lane->backend->id](lane, to, from, kind);
    return sm_lane_ok(lane);
}
