// The mosaic's routines on the GPU: here those between pixels and features, and back.
#include "kernels/ops/mosaic/routines.cuh"
#include "kernels/primitives/reduce.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

constexpr int THREADS = 256;

// A thread, a warp or a block takes a patch.
template <int Team>
__global__ void __launch_bounds__(SM_MAX(Team, THREADS))
    mosaic_average_patches(uint8_t *patches, sm_image picture, sm_grid grid, const sm_cell *cells,
                           int count) {
    const int patch = int(thread_index() / Team), member = threadIdx.x % Team;
    if (patch >= count)
        return;
    const int each = grid.cuts * grid.cuts;
    const sm_area area = sm_patch_area(grid, picture.shape, cells[patch / each], patch % each);
    constexpr int ACROSS = Team == 1 ? 1 : Team == WARP ? 8 : WARP;
    sm_colour_sum sum = {};
    for (int y = area.y.first + member / ACROSS; y < area.y.end; y += Team / ACROSS)
        for (int x = area.x.first + member % ACROSS; x < area.x.end; x += ACROSS)
            sm_add_pixel(&sum, sm_row(&picture, y), picture.shape, x, 1);
    for (uint64_t &part : sum.rgb)
        part = Team == 1 ? part : Team == WARP ? warp_sum(part) : block_prefix(part).total;
    if (member == 0)
        sm_put_mean(patches + 3 * size_t(patch), sum, sm_area_size(area));
}

void average(sm_lane *lane, uint8_t *patches, const sm_image *picture, sm_grid grid,
             const sm_cell *cells, int cell_count) {
    const int count = cell_count * grid.cuts * grid.cuts;
    const size_t area = size_t(picture->shape.width) * picture->shape.height / count;
    with_constant<1, WARP, 1024>(area < 128     ? 1
                                 : area < 16384 ? WARP
                                                : 1024,
                                 [&](auto team) {
                                     constexpr int Team = decltype(team)::value;
                                     launch(lane, mosaic_average_patches<Team>,
                                            grid_for(size_t(count) * Team, SM_MAX(Team, THREADS)),
                                            patches, *picture, grid, cells, count);
                                 });
}

__global__ void mosaic_make_features(uint8_t *features, uint32_t *norms, const uint8_t *patches,
                                     int count, int ways, sm_matching m,
                                     const __grid_constant__ sm_linear given) {
    __shared__ sm_linear linear;
    for (int i = threadIdx.x; i < SM_COUNT(linear.levels); i += blockDim.x)
        linear.levels[i] = given.levels[i];
    __syncthreads();
    const size_t i = thread_index();
    if (i >= size_t(count) * ways)
        return;
    const uint32_t norm = sm_make_feature(features + i * sm_feature_size(m.metric, m.cuts),
                                          patches + i / ways * 3 * m.cuts * m.cuts, m.metric,
                                          m.cuts, i % ways, &linear);
    if (norms)
        norms[i] = norm;
}

void describe(sm_lane *lane, uint8_t *features, uint32_t *norms, const uint8_t *patches, int count,
              int ways, const sm_matching *m) {
    launch(lane, mosaic_make_features, grid_for(size_t(count) * ways, 64), features, norms, patches,
           count, ways, *m, *sm_linear_light());
}

__global__ void mosaic_scale_tiles(uint8_t *atlas, sm_extent size, const sm_source *sources,
                                   int count, const uint8_t *pixels) {
    const size_t i = thread_index(), tile = i / (size.width * size.height);
    if (tile >= size_t(count))
        return;
    const int at = int(i - tile * size.width * size.height);
    const sm_image stored = sm_tile_image(pixels + sources[tile].offset, sources[tile].size);
    sm_scaled_pixel(atlas + sources[tile].place + 3 * at, &stored, size, at % size.width,
                    at / size.width);
}

void scale(sm_lane *lane, uint8_t *atlas, sm_extent size, const sm_source *sources, int count,
           const uint8_t *pixels) {
    launch(lane, mosaic_scale_tiles, grid_for(size_t(count) * size.width * size.height), atlas,
           size, sources, count, pixels);
}

// A thread makes four pixels, which are as many words as there are channels.
template <int Channels>
__global__ void __launch_bounds__(THREADS)
    mosaic_compose_cells(const __grid_constant__ sm_composition c, int blocks_across) {
    const int row = blockIdx.x / blocks_across, y = c.at.y + row,
              left = 4 * (blockIdx.x % blocks_across * THREADS + threadIdx.x);
    if (left >= c.to.shape.width)
        return;
    uint8_t bytes[4 * Channels];
    sm_stretch stretch = {};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int x = c.at.x + min(left + i, c.to.shape.width - 1);
        if (x >= stretch.end)
            stretch = sm_stretch_at(&c, x, y);
        sm_compose_pixel(bytes + Channels * i, Channels, &c, &stretch, x, y);
    }
    uint32_t words[Channels];
    memcpy(words, bytes, sizeof words);
#pragma unroll
    for (int i = 0; i < Channels; i++)
        if (left + i < c.to.shape.width)
            reinterpret_cast<uint32_t *>(sm_row(&c.to, row) + Channels * left)[i] = words[i];
}

void compose(sm_lane *lane, const sm_composition *c) {
    const int across = SM_CEIL_DIV(c->to.shape.width, 4 * THREADS);
    with_constant<3, 4>(c->to.shape.channels, [&](auto channels) {
        launch(lane, mosaic_compose_cells<decltype(channels)::value>,
               {size_t(across) * c->to.shape.height, THREADS}, *c, across);
    });
}

} // namespace

const sm_mosaic_routines *sm_mosaic_cuda_routines(void) {
    static const sm_mosaic_routines routines = {
        average,       describe,       find_nearest, tabulate_costs, make_shortlists,
        find_ceilings, reopen_auction, run_auction,  scale,          compose};
    return &routines;
}
