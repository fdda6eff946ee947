#include "kernels/ops/combine/combine.h"
#include "kernels/runtime/cpu/parallel.h"

SM_INLINE void combine_run(sm_combine_mode mode, uint8_t *restrict to, const uint8_t *a,
                           const uint8_t *b, int count) {
    for (int i = 0; i < count; i++)
        to[i] = sm_combine_bytes(mode, a[i], b[i]);
}

/* Names each mode, so that the compiler makes a vector loop for it. */
SM_VECTORISED static void combine_byte_rows(void *context, int first, int end) {
    const sm_combination k = *(const sm_combination *)context;
    const int count = sm_row_size(k.to.shape);
    for (int y = first; y < end; y++) {
        uint8_t *to = sm_row(&k.to, y);
        const uint8_t *a = sm_row(&k.a, y), *b = sm_row(&k.b, y);
        if (k.mode == SM_LEAST)
            combine_run(SM_LEAST, to, a, b, count);
        else if (k.mode == SM_GREATEST)
            combine_run(SM_GREATEST, to, a, b, count);
        else if (k.mode == SM_ADD)
            combine_run(SM_ADD, to, a, b, count);
        else if (k.mode == SM_SUBTRACT)
            combine_run(SM_SUBTRACT, to, a, b, count);
        else
            combine_run(SM_MULTIPLY, to, a, b, count);
    }
}

__attribute__((flatten)) static void combine_rows(void *context, int first, int end) {
    const sm_combination k = *(const sm_combination *)context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < k.to.shape.width; x++)
            sm_combine_pixel(&k, x, y);
}

void sm_combine_cpu(sm_lane *lane, const sm_combination *k) {
    sm_lane_rows(lane, k->to.shape.height, k->to.stride,
                 k->bytes ? combine_byte_rows : combine_rows, (void *)k);
}
