// SURF's search on the GPU. Every table travels as a kernel's argument, so jobs share nothing.
#include "kernels/ops/keypoints/surf/describe.cuh"

namespace {

__host__ __device__ sm_shape cells_of(const sm_octave &o) {
    return {o.columns, o.rows, 1, SM_F32, false};
}

__global__ void surf_respond(const __grid_constant__ sm_octave o) {
    if (const Pixel p = own_pixel(cells_of(o)))
        for (int layer = 0; layer < o.layers + 2; layer++)
            *sm_responses_at(&o, layer, p.x, p.y) = sm_response(&o, &o.filters[layer], p.x, p.y);
}

// The first octave has three quarters of the cells. A block reads their boxes from a tile in shared
// memory, at offsets that are known to the compiler.
constexpr int TILE_WIDTH = 64, TILE_HEIGHT = 16, TILE_THREADS = 512;

__global__ void __launch_bounds__(TILE_THREADS)
    surf_respond_first(const __grid_constant__ sm_octave o) {
    constexpr int WIDEST = 9 + 6 * (SM_MOST_LAYERS + 1), PITCH = TILE_WIDTH + WIDEST;
    __shared__ uint32_t sums[TILE_HEIGHT + WIDEST][PITCH];
    const sm_integral tile = {sums[0], PITCH - 1};
    const int across = SM_CEIL_DIV(o.columns, TILE_WIDTH), widest = sm_filter_size(0, o.layers + 1);
    const int left = blockIdx.x % across * TILE_WIDTH - widest / 2,
              top = blockIdx.x / across * TILE_HEIGHT - widest / 2;
    if (const int x = threadIdx.x % 128; x < TILE_WIDTH + widest)
#pragma unroll 4
        for (int y = threadIdx.x / 128; y < TILE_HEIGHT + widest; y += TILE_THREADS / 128)
            sums[y][x] = __ldg(sm_corner(&o.picture, SM_CLAMP(left + x, 0, o.columns),
                                         SM_CLAMP(top + y, 0, o.rows)));
    __syncthreads();
    for (int i = threadIdx.x; i < TILE_WIDTH * TILE_HEIGHT; i += TILE_THREADS) {
        const int x = widest / 2 + i % TILE_WIDTH, y = widest / 2 + i / TILE_WIDTH;
        const int column = left + x, row = top + y;
        const int margin = min(min(column, o.columns - 1 - column), min(row, o.rows - 1 - row));
#pragma unroll
        for (int layer = 0; layer < SM_MOST_LAYERS + 2; layer++) {
            const sm_box_filter f = sm_filter_of(0, layer);
            const int half = f.size / 2;
            if (layer < o.layers + 2 && margin >= 0)
                *sm_responses_at(&o, layer, column, row) =
                    margin < half
                        ? 0
                        : sm_determinant(sm_hessian_at(&tile, &f, &sums[y - half][x - half]));
        }
    }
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
    const size_t tiles =
        size_t(SM_CEIL_DIV(o->columns, TILE_WIDTH)) * SM_CEIL_DIV(o->rows, TILE_HEIGHT);
    if (o->octave == 0)
        launch(lane, surf_respond_first, {tiles, TILE_THREADS, pixel_grid(cells_of(*o)).work}, *o);
    else
        launch(lane, surf_respond, pixel_grid(cells_of(*o)), *o);
    launch(lane, surf_find_peaks, pixel_grid(cells_of(*o)), *o, found, count);
}

} // namespace

const sm_surf_routines *sm_surf_cuda_routines(void) {
    static const sm_surf_routines routines = {search, pack_quads, describe_keypoints};
    return &routines;
}
