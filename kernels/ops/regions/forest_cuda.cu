#include "kernels/ops/regions/forest.h"
#include "kernels/primitives/reduce.cuh"
#include "kernels/primitives/sort.cuh"

namespace {

enum Step { PLANT, JOIN, CLEAR, COLLECT };

template <Step S>
__global__ void regions_for_each_word(const __grid_constant__ sm_forest f, sm_shape words) {
    if (const Pixel p = own_pixel(words))
        S == PLANT   ? sm_plant(&f, p.x, p.y)
        : S == JOIN  ? sm_join(&f, p.x, p.y)
        : S == CLEAR ? sm_clear_roots(&f, p.x, p.y)
                     : sm_collect(&f, p.x, p.y);
}

// A warp pools its shares of the region with the lowest root.
__global__ void regions_measure(const __grid_constant__ sm_forest f, sm_shape columns) {
    const Pixel p = own_pixel(columns);
    const sm_share own =
        p ? sm_measure(&f, p.x, p.y * SM_MEASURED_ROWS) : sm_share{UINT32_MAX, sm_no_extent()};
    const uint32_t root = warp_min(own.root);
    const sm_region_extent pool =
        warp_reduce(own.root == root ? own.extent : sm_no_extent(),
                    [](sm_region_extent a, sm_region_extent b) { return sm_joint_extent(a, b); });
    if (own.root != root)
        sm_add_share(&f, own);
    if (lane_index() == 0)
        sm_add_share(&f, {root, pool});
}

void grow(sm_lane *lane, const sm_forest *f) {
    sm_shape words = f->picture.shape;
    words.width = f->across;
    sm_shape columns = words;
    columns.height = SM_CEIL_DIV(words.height, SM_MEASURED_ROWS);
    launch(lane, regions_for_each_word<PLANT>, pixel_grid(words), *f, words);
    launch(lane, regions_for_each_word<JOIN>, pixel_grid(words), *f, words);
    launch(lane, regions_for_each_word<CLEAR>, pixel_grid(words), *f, words);
    launch(lane, regions_measure, pixel_grid(columns), *f, columns);
    launch(lane, regions_for_each_word<COLLECT>, pixel_grid(words), *f, words);
}

struct Lower {
    __device__ bool operator()(uint64_t a, uint64_t b) const {
        return a < b;
    }
};

__global__ void regions_list(sm_forest f, sm_region *regions, int listed) {
    if (thread_index() < size_t(listed))
        regions[thread_index()] = sm_region_of(&f, int(thread_index()));
}

void rank(sm_lane *lane, const sm_forest *f, int count, sm_region *regions, int listed) {
    sort_keys(lane, f->keys, count, Lower());
    launch(lane, regions_list, grid_for(listed), *f, regions, listed);
}

} // namespace

const sm_forest_routines *sm_forest_cuda(void) {
    static const sm_forest_routines routines = {grow, rank};
    return &routines;
}
