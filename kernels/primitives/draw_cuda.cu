#include "kernels/primitives/canvas.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

// A warp to a stroke.
__global__ void draw_mark(sm_canvas c) {
    if (thread_index() / WARP >= size_t(c.count))
        return;
    const sm_stroke s = c.strokes[thread_index() / WARP];
    for (int step = lane_index(); step < sm_stroke_steps(s); step += WARP)
        sm_mark_step(&c, s, step);
}

__global__ void draw_blend(sm_canvas c) {
    if (const Pixel p = own_pixel(c.to.shape))
        sm_blend_mark(&c, p.x, p.y);
}

} // namespace

void sm_mark_cuda(sm_lane *lane, const sm_canvas *c) {
    launch(lane, draw_mark, grid_for(size_t(c->count) * WARP), *c);
}

void sm_blend_cuda(sm_lane *lane, const sm_canvas *c) {
    launch(lane, draw_blend, pixel_grid(c->to.shape), *c);
}
