#include "kernels/primitives/remap.h"

#include <string.h>

#include "kernels/runtime/cpu/parallel.h"

enum { STRIP = 64 }; /* columns, so that a turned picture is read from the cache */

__attribute__((flatten)) static void remap_rows(void *context, int first, int end) {
    const sm_remap r = *(const sm_remap *)context;
    const int width = r.to.shape.width, size = sm_pixel_size(r.to.shape);
    if (r.kind == SM_MOVE && r.orientation == SM_UPRIGHT && !r.table) {
        for (int y = first; y < end; y++)
            memcpy(sm_row(&r.to, y), sm_row(&r.from, y + r.offset.y) + r.offset.x * size,
                   (size_t)width * size);
        return;
    }
    for (int left = 0; left < width; left += STRIP)
        for (int y = first; y < end; y++)
            for (int x = left; x < SM_MIN(left + STRIP, width); x++)
                sm_remap_pixel(&r, x, y);
}

static void on_cpu(sm_lane *lane, const sm_remap *r) {
    sm_lane_rows(lane, r->to.shape.height, r->to.stride, remap_rows, (void *)r);
}

void sm_run_remap(sm_lane *lane, const sm_remap *r) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_run_remap_cuda)};
    if (sm_lane_ok(lane))
        run[lane->backend->id](lane, r);
}

void sm_copy_image(sm_lane *lane, const sm_image *to, const sm_image *from) {
    sm_run_remap(lane, &(sm_remap){SM_MOVE, *to, *from, .orientation = SM_UPRIGHT});
}
