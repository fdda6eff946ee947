// SURF's routines on the GPU. Every table travels as a kernel's argument, so jobs share nothing.
#include "kernels/ops/keypoints/surf/routines.h"
#include "kernels/primitives/reduce.cuh"

namespace {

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
    if (own < SM_ROUND_UP(SM_SECTORS, WARP))
        key = warp_max(key);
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
    static const sm_surf_routines routines = {search, pack, describe};
    return &routines;
}
