// SURF's routines on the GPU. Every table travels as a kernel's argument, so jobs share nothing.
#include "kernels/ops/keypoints/surf/routines.h"
#include "kernels/primitives/collective.cuh"
#include "kernels/primitives/sort.cuh"

namespace {

// A warp to a row.
__global__ void surf_sum_rows(sm_integral in, sm_image grey) {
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
__global__ void __launch_bounds__(WARP *WARP) surf_sum_columns(sm_integral in) {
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

void integrate(sm_lane *lane, const sm_integral *to, const sm_image *grey) {
    launch(lane, surf_sum_rows, grid_for((size_t(to->height) + 1) * WARP, 128), *to, *grey);
    launch(lane, surf_sum_columns, {size_t(to->width / WARP + 1), WARP * WARP}, *to);
}

__host__ __device__ sm_shape cells_of(const sm_octave &o) {
    return {o.columns, o.rows, 1, SM_F32, false};
}

__global__ void surf_respond(const __grid_constant__ sm_octave o) {
    if (const Pixel p = own_pixel(cells_of(o)))
        for (int layer = 0; layer < o.layers + 2; layer++)
            *sm_responses_at(&o, layer, p.x, p.y) = sm_response(&o, &o.filters[layer], p.x, p.y);
}

__global__ void surf_find_peaks(const __grid_constant__ sm_octave o, sm_keypoint *found,
                                int *count) {
    sm_keypoint k;
    if (const Pixel p = own_pixel(cells_of(o)))
        for (int layer = 1; layer <= o.layers; layer++)
            if (sm_find_keypoint(&o, layer, p.x, p.y, &k))
                found[atomicAdd(count, 1)] = k;
}

void search(sm_lane *lane, const sm_octave *o, sm_keypoint *found, int *count) {
    launch(lane, surf_respond, pixel_grid(cells_of(*o)), *o);
    launch(lane, surf_find_peaks, pixel_grid(cells_of(*o)), *o, found, count);
}

struct Precedes {
    __device__ bool operator()(const sm_keypoint &a, const sm_keypoint &b) const {
        return sm_keypoint_precedes(&a, &b);
    }
};

void sort(sm_lane *lane, sm_keypoint *keypoints, int count) {
    sort_keys(lane, keypoints, count, Precedes());
}

__global__ void surf_pack_quads(uint32_t *quads, sm_image grey) {
    if (const Pixel p = own_pixel(grey.shape))
        quads[size_t(p.y) * grey.shape.width + p.x] = sm_quad_of(&grey, p.x, p.y);
}

void pack(sm_lane *lane, uint32_t *quads, const sm_image *grey) {
    launch(lane, surf_pack_quads, pixel_grid(grey->shape), quads, *grey);
}

// A block to a keypoint, and in turn a thread to a wavelet, a sector, a cell of the patch and a
// value.
constexpr int DESCRIBE_THREADS = SM_ROUND_UP(SM_PATCH * SM_PATCH, WARP);

__device__ sm_gradient strongest_sector(const sm_describing &d, const sm_keypoint &k) {
    __shared__ sm_gradient wavelets[SM_WAVELETS], sums[SM_SECTORS];
    __shared__ float angles[SM_WAVELETS];
    __shared__ unsigned long long winner; // strength << 32 | ~sector
    const int own = threadIdx.x;
    if (own < SM_WAVELETS)
        angles[own] = sm_whole_degrees(wavelets[own] = sm_wavelet(&d, &k, own));
    if (own == 0)
        winner = 0;
    __syncthreads();
    uint64_t key = 0;
    if (own < SM_SECTORS) {
        sm_gradient sum = {0, 0};
#pragma unroll 8
        for (int i = 0; i < SM_WAVELETS; i++) {
            const bool in = sm_in_sector(own, angles[i]);
            sum = {sum.x + (in ? wavelets[i].x : 0), sum.y + (in ? wavelets[i].y : 0)};
        }
        sums[own] = sum;
        key = uint64_t(__float_as_uint(sm_strength(sum))) << 32 | ~uint32_t(own);
    }
    for (int step = WARP / 2; own < SM_ROUND_UP(SM_SECTORS, WARP) && step > 0; step /= 2)
        key = max(key, __shfl_xor_sync(ALL_LANES, key, step));
    if (key && lane_index() == 0)
        atomicMax(&winner, key);
    __syncthreads();
    return sums[~uint32_t(winner)];
}

__device__ uint8_t patch_cell(const sm_describing &d, const sm_window &w, int x, int y) {
    const int left = x * w.side / SM_PATCH, right = SM_CEIL_DIV((x + 1) * w.side, SM_PATCH);
    uint64_t sum = 0;
    for (int row = y * w.side / SM_PATCH; row * SM_PATCH < (y + 1) * w.side; row++) {
        uint32_t along = 0;
#pragma unroll 2
        for (int column = left; column < right; column++) {
            const sm_spot s = sm_window_spot(&d, &w, column, row);
            along += sm_overlap(w.side, x, column) *
                     sm_blend_quad(sm_quad_at(&d, s.x, s.y), s.across, s.down);
        }
        sum += uint64_t(along) * sm_overlap(w.side, y, row);
    }
    return sm_cell_mean(sum, w.side);
}

__global__ void __launch_bounds__(DESCRIBE_THREADS)
    surf_describe(const __grid_constant__ sm_describing d, sm_features f) {
    __shared__ uint8_t patch[SM_PATCH * SM_PATCH];
    __shared__ float values[128];
    const int own = threadIdx.x;
    sm_keypoint k = {f.keypoints[blockIdx.x].x,
                     f.keypoints[blockIdx.x].y,
                     f.keypoints[blockIdx.x].size,
                     0,
                     0,
                     0,
                     0};
    const sm_window w = sm_orient(&d, &k, d.upright ? sm_gradient{0, 0} : strongest_sector(d, k));
    if (own == 0)
        f.keypoints[blockIdx.x].angle = k.angle;
    if (!f.descriptors)
        return;
    if (own < SM_PATCH * SM_PATCH)
        patch[own] = patch_cell(d, w, own % SM_PATCH, own / SM_PATCH);
    __syncthreads();
    if (own < d.length)
        values[own] = sm_descriptor_value(&d, patch, own);
    __syncthreads();
    if (own < d.length)
        f.descriptors[size_t(blockIdx.x) * d.length + own] =
            values[own] * sm_descriptor_scale(values, d.length);
}

void describe(sm_lane *lane, const sm_describing *d, const sm_features *f) {
    constexpr double WORK = 1 << 20; // for each keypoint, since the strongest are often large
    in_pieces(lane, f->count, WORK, [&](int first, int count) {
        sm_features part = *f;
        part.keypoints += first;
        part.descriptors += f->descriptors ? size_t(first) * d->length : 0;
        launch(lane, surf_describe, {size_t(count), DESCRIBE_THREADS, WORK * count}, *d, part);
    });
}

} // namespace

const sm_surf_routines *sm_surf_cuda_routines(void) {
    static const sm_surf_routines routines = {integrate, search, sort, pack, describe};
    return &routines;
}
