#include "kernels/codecs/colour/transform.h"

#include "kernels/runtime/cpu/parallel.h"

SM_INLINE void convert_rows(const sm_colour_conversion *k, int colours, bool deep, int first,
                            int end) {
    for (int y = first; y < end; y++)
        for (int x = 0; x < k->to.shape.width; x++)
            sm_convert_pixel(k, colours, deep, x, y);
}

/* Names the commonest kinds of picture, so that the compiler makes quick code for them. */
__attribute__((flatten)) void sm_convert_colour_rows(void *conversion, int first, int end) {
    const sm_colour_conversion k = *(const sm_colour_conversion *)conversion;
    const int colours = sm_colours(k.from.shape);
    const bool deep = k.from.shape.dtype == SM_U16;
    if (!deep && colours == 3)
        convert_rows(&k, 3, false, first, end);
    else if (!deep && colours == 4)
        convert_rows(&k, 4, false, first, end);
    else
        convert_rows(&k, colours, deep, first, end);
}

static void on_cpu(sm_lane *lane, const sm_colour_conversion *k) {
    sm_lane_rows(lane, k->to.shape.height, k->from.stride, sm_convert_colour_rows, (void *)k);
}

void sm_convert_colours(sm_lane *lane, const sm_colour_conversion *conversion) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_convert_colours_cuda)};
    if (sm_lane_ok(lane))
        run[lane->backend->id](lane, conversion);
}
