#include "kernels/base/host.h"
#include "kernels/primitives/canvas.h"
#include "kernels/runtime/cpu/parallel.h"

static void blend_rows(void *context, int first, int end) {
    const sm_canvas c = *(const sm_canvas *)context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < c.to.shape.width; x++)
            sm_blend_mark(&c, x, y);
}

static void mark_on_cpu(sm_lane *lane, const sm_canvas *c) {
    const size_t step_work = (size_t)(16 * c->reach * c->reach);
    size_t spent = 0;
    for (int i = 0; i < c->count && !sm_lane_is_late_after(lane, &spent, step_work); i++)
        for (int step = sm_stroke_steps(c->strokes[i]) - 1;
             step >= 0 && !sm_lane_is_late_after(lane, &spent, step_work); step--)
            sm_mark_step(c, c->strokes[i], step);
}

static void blend_on_cpu(sm_lane *lane, const sm_canvas *c) {
    sm_lane_rows(lane, c->to.shape.height, c->to.stride, blend_rows, (void *)c);
}

void sm_draw(sm_lane *lane, const sm_image *to, const sm_image *left, const sm_image *right,
             sm_strokes strokes) {
    static __typeof__(mark_on_cpu) *const mark[] = {mark_on_cpu, SM_IF_CUDA(sm_mark_cuda)},
                                          *const blend[] = {blend_on_cpu,
                                                            SM_IF_CUDA(sm_blend_cuda)};
    const size_t size = sizeof(uint32_t) * to->shape.width * to->shape.height;
    /* Strokes grow with the picture, to be seen when it is fitted to a screen. */
    const float reach =
        0.5f +
        SM_CLAMP(sqrtf((float)left->shape.width * (float)left->shape.height) / 2000, 0.6f, 8.0f);
    sm_stroke *made = sm_host_alloc(SM_DRAWING_HOST_SCRATCH),
              *batch = sm_lane_alloc(lane, SM_DRAWING_HOST_SCRATCH);
    sm_canvas c = {*to, *left, *right, batch, 0, reach, sm_lane_alloc(lane, size)};
    if (!made)
        (void)sm_fail_memory(&lane->error);
    sm_lane_fill(lane, c.marks, 0, size);
    for (int first = 0;
         made && first < strokes.count && (first == 0 || sm_lane_wait(lane)) && sm_lane_go_on(lane);
         first += c.count) {
        c.count = SM_MIN(strokes.count - first, SM_STROKE_BATCH);
        for (int i = 0; i < c.count; i++)
            made[i] = strokes.at(strokes.context, first + i);
        sm_lane_copy(lane, batch, made, c.count * sizeof *made);
        mark[lane->backend->id](lane, &c);
    }
    if (sm_lane_go_on(lane))
        blend[lane->backend->id](lane, &c);
    sm_lane_wait(lane);
    sm_host_free(made);
}
