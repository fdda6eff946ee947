#include "kernels/primitives/grey.h"

#include "kernels/runtime/cpu/parallel.h"

typedef struct {
    sm_image to, from;
    sm_grey_kind kind;
} greying;

SM_INLINE void grey_row(greying g, sm_grey_kind kind, sm_shape layout, int y) {
    g.from.shape = layout;
    for (int x = 0; x < g.to.shape.width; x++)
        sm_grey_pixel(&g.to, &g.from, kind, x, y);
}

/* Names the commonest kinds of picture, so that the compiler makes quick code for them. */
SM_VECTORISED __attribute__((flatten)) static void grey_rows(void *context, int first, int end) {
    const greying g = *(const greying *)context;
    const sm_shape shape = g.from.shape;
    const bool bytes = g.kind == SM_GREY_8 && shape.dtype == SM_U8;
    for (int y = first; y < end; y++) {
        if (bytes && shape.channels == 3)
            grey_row(g, SM_GREY_8, (sm_shape){0, 0, 3, SM_U8, false}, y);
        else if (bytes && shape.channels == 4)
            grey_row(g, SM_GREY_8, (sm_shape){0, 0, 4, SM_U8, true}, y);
        else
            grey_row(g, g.kind, shape, y);
    }
}

static void on_cpu(sm_lane *lane, const sm_image *to, const sm_image *from, sm_grey_kind kind) {
    sm_lane_rows(lane, to->shape.height, from->stride, grey_rows, &(greying){*to, *from, kind});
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
