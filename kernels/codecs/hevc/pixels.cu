// From decoded tiles to planes, and from those to the upright picture.
#include "kernels/codecs/hevc/hevc_cuda.h"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

// The tile's rows of chroma follow its luma's.
__global__ void hevc_place_tile(const __grid_constant__ sm_hevc_planes p, sm_point corner,
                                int width, int height, const uint8_t *tile, size_t pitch) {
    const int index = int(thread_index()), x = index % (width / VECTOR) * VECTOR,
              y = index / (width / VECTOR);
    uint8_t *plane = y < height ? p.luma : p.chroma;
    const size_t row = y < height ? corner.y + y : corner.y / 2 + y - height;
    if (y < height / 2 * 3)
        Vector<uint8_t>::load(tile + y * pitch + x).store(plane + row * p.width + corner.x + x);
}

__global__ void hevc_make_pixels(const __grid_constant__ sm_hevc_planes p) {
    if (const Pixel own = own_pixel(p.to.shape))
        sm_hevc_make_pixel(&p, own.x, own.y);
}

} // namespace

void sm_cuda_place_tile(sm_lane *lane, const sm_hevc_planes *planes, const sm_hevc_grid *grid,
                        int index, const uint8_t *tile, size_t pitch) {
    const int width = grid->tile_width, height = grid->tile_height;
    launch(lane, hevc_place_tile, grid_for(width / VECTOR * height / 2 * 3), *planes,
           sm_point{index % grid->columns * width, index / grid->columns * height}, width, height,
           tile, pitch);
}

void sm_cuda_make_pixels(sm_lane *lane, const sm_hevc_planes *planes) {
    launch(lane, hevc_make_pixels, pixel_grid(planes->to.shape), *planes);
}
