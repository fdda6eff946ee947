#include "kernels/cpu/parallel.h"
#include "kernels/threshold/levels.h"

static void count(sm_lane *lane, uint64_t *counts, const sm_image *picture) {
    (void)lane;
    const sm_image image = *picture;
    for (int y = 0; y < image.shape.height; y++)
        for (int x = 0; x < image.shape.width; x++)
            counts[sm_level_at(&image, x, y)]++;
}

__attribute__((flatten)) static void adapt_band(void *context, int band, int slot) {
    (void)slot;
    const sm_adapting a = *(const sm_adapting *)context;
    for (int x = 0; x < a.to.shape.width; x++)
        sm_slide_down(&a, x, band * SM_SLIDE);
    for (int y = band * SM_SLIDE; y < SM_MIN((band + 1) * SM_SLIDE, a.to.shape.height); y++)
        for (int left = 0; left < a.to.shape.width; left += SM_SLIDE)
            sm_slide_across(&a, left, y);
}

static void adapt(sm_lane *lane, const sm_adapting *a) {
    (void)lane;
    sm_parallel(SM_CEIL_DIV(a->to.shape.height, SM_SLIDE), adapt_band, (void *)a);
}

const sm_level_steps *sm_levels_cpu(void) {
    static const sm_level_steps steps = {count, adapt};
    return &steps;
}
