#include "kernels/primitives/integral.h"
#include "kernels/primitives/scan.cuh"

namespace {

// A warp to a row.
__global__ void integral_sum_rows(sm_integral in, sm_image grey) {
    const int y = int(thread_index() / WARP);
    if (y > in.height)
        return;
    uint32_t *row = in.sums + size_t(y) * (in.width + 1), carried = 0;
#pragma unroll 4
    for (int base = 0; base <= in.width; base += WARP) {
        const int x = base + lane_index();
        const Prefix<uint32_t> sum =
            warp_prefix<uint32_t>(y > 0 && x < in.width ? __ldg(sm_row(&grey, y - 1) + x) : 0);
        if (x <= in.width)
            row[x] = carried + sum.before;
        carried += sum.total;
    }
}

// A block takes 32 columns, and each of its warps a band of their rows.
__global__ void __launch_bounds__(WARP *WARP) integral_sum_columns(sm_integral in) {
    constexpr int AT_ONCE = 8;
    __shared__ uint32_t totals[WARP][WARP];
    const int x = blockIdx.x * WARP + lane_index(), band = threadIdx.x / WARP,
              rows = SM_CEIL_DIV(in.height + 1, WARP);
    const int top = band * rows, end = x <= in.width ? min(top + rows, in.height + 1) : top;
    const auto at = [&](int y) -> uint32_t & {
        return in.sums[size_t(y) * (in.width + 1) + x];
    };
    uint32_t sum = 0;
#pragma unroll 8
    for (int y = top; y < end; y++)
        sum += at(y);
    totals[band][lane_index()] = sum;
    __syncthreads();
    sum = 0;
    for (int i = 0; i < band; i++)
        sum += totals[i][lane_index()];
    for (int y = top; y < end; y += AT_ONCE) {
        uint32_t values[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            values[i] = y + i < end ? at(y + i) : 0;
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (y + i < end)
                at(y + i) = sum += values[i];
    }
}

} // namespace

void sm_integrate_cuda(sm_lane *lane, const sm_integral *to, const sm_image *grey) {
    launch(lane, integral_sum_rows, grid_for((size_t(to->height) + 1) * WARP, 128), *to, *grey);
    launch(lane, integral_sum_columns, {size_t(to->width / WARP + 1), WARP * WARP}, *to);
}
