#include "kernels/ops/regions/forest.h"

const sm_forest_routines *sm_forest_on(const sm_lane *lane) {
    static const sm_forest_routines *(*const routines_of[])(void) = {sm_forest_cpu,
                                                                     SM_IF_CUDA(sm_forest_cuda)};
    return routines_of[lane->backend->id]();
}

size_t sm_forest_nodes(sm_shape shape) {
    return (size_t)SM_CEIL_DIV(shape.width, 32) * shape.height * SM_WORD_NODES;
}

bool sm_plan_forest(sm_call *call, sm_error *error) {
    const size_t nodes = sm_forest_nodes(call->inputs[SM_IMAGE].shape);
    call->scratch =
        SM_MIB + nodes * (1 + sizeof(uint32_t) + sizeof(sm_region_extent) + 2 * sizeof(uint64_t));
    call->work = sm_call_passes(call, 4);
    return nodes < INT32_MAX ||
           sm_fail(error, SM_IMAGE_TOO_LARGE,
                   "%s takes up to 4,000 million pixels; use a smaller image", call->op->name);
}

void sm_grow_forest(sm_lane *lane, sm_forest *f) {
    const size_t nodes = sm_forest_nodes(f->picture.shape);
    f->across = SM_CEIL_DIV(f->picture.shape.width, 32);
    f->words = sm_lane_alloc(lane, nodes / SM_WORD_NODES * sizeof *f->words);
    f->parents = sm_lane_alloc(lane, nodes * sizeof *f->parents);
    f->extents = sm_lane_alloc(lane, nodes * sizeof *f->extents);
    f->keys = sm_lane_alloc(lane, nodes * sizeof *f->keys);
    f->count = sm_lane_alloc(lane, sizeof *f->count);
    sm_lane_fill(lane, f->count, 0, sizeof *f->count);
    if (f->count)
        sm_forest_on(lane)->grow(lane, f);
}
