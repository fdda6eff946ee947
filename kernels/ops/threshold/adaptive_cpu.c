#include "kernels/ops/threshold/adaptive.h"
#include "kernels/runtime/cpu/parallel.h"

typedef struct {
    const sm_lane *lane;
    const sm_adapting *how;
} adapting;

__attribute__((flatten)) static void adapt_band(void *context, int band, int slot) {
    (void)slot;
    const sm_lane *lane = ((const adapting *)context)->lane;
    const sm_adapting a = *((const adapting *)context)->how;
    const size_t slide = sizeof(uint32_t) * (2 * a.radius + SM_SLIDE);
    size_t spent = 0;
    for (int x = 0; x < a.to.shape.width && !sm_lane_is_late_after(lane, &spent, slide); x++)
        sm_slide_down(&a, x, band * SM_SLIDE);
    for (int y = band * SM_SLIDE; y < SM_MIN((band + 1) * SM_SLIDE, a.to.shape.height); y++)
        for (int left = 0; left < a.to.shape.width && !sm_lane_is_late_after(lane, &spent, slide);
             left += SM_SLIDE)
            sm_slide_across(&a, left, y);
}

void sm_adapt_cpu(sm_lane *lane, const sm_adapting *a) {
    sm_lane_parallel(lane, SM_CEIL_DIV(a->to.shape.height, SM_SLIDE), adapt_band,
                     &(adapting){lane, a});
}
