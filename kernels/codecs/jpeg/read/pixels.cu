// From coefficients to planes, and from those to the upright picture.
#include "kernels/codecs/jpeg/read/shrink.h"
#include "kernels/codecs/jpeg/read/stages.cuh"

namespace {

constexpr int BLOCK_THREADS = 64;

template <bool Shrinks>
__global__ void __launch_bounds__(BLOCK_THREADS)
    jpeg_restore_blocks(const __grid_constant__ sm_jpeg_frame f, const int16_t *coefficients,
                        const __grid_constant__ sm_jpeg_planes planes, uint64_t *declined) {
    const int index = int(thread_index());
    bool sound = true;
    if (index < sm_jpeg_blocks(&f)) {
        const auto *from = reinterpret_cast<const uint4 *>(coefficients) + 8 * size_t(index);
        int16_t zigzag[SM_JPEG_BLOCK];
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const uint4 eight = __ldg(from + i);
            memcpy(zigzag + 8 * i, &eight, sizeof eight);
        }
        sound = Shrinks ? sm_jpeg_shrink_block(&f, index, zigzag, &planes)
                        : sm_jpeg_restore_block(&f, index, zigzag, &planes);
    }
    if (__syncthreads_or(!sound) && threadIdx.x == 0)
        *declined = true;
}

// A block makes a square of the upright picture. It works the pixels out along the stored rows, in
// whole runs, and writes them along the upright ones. The odd pitch spreads a column over the
// banks.
constexpr int SIDE = 64, RUNS = SIDE / SM_JPEG_RUN, PITCH = SIDE + SM_JPEG_RUN + 1,
              TILE_THREADS = 192;

// `corner` is the square's first pixel in shared memory, and the steps lead to its neighbours
// there.
template <int Channels>
__device__ void write_square(sm_image to, const uint32_t *corner, int step_x, int step_y) {
    constexpr int WORDS = SIDE * Channels / 4, ROWS = TILE_THREADS / WORDS;
    const int byte = threadIdx.x % WORDS * 4, x = byte / Channels, shift = byte % Channels * 8;
    for (int y = threadIdx.x / WORDS; x < to.shape.width && y < to.shape.height; y += ROWS) {
        const auto pixel = [&](int i) {
            return corner[min(x + i, to.shape.width - 1) * step_x + y * step_y];
        };
        *reinterpret_cast<uint32_t *>(sm_row(&to, y) + byte) =
            Channels == 1 ? pixel(0) | pixel(1) << 8 | pixel(2) << 16 | pixel(3) << 24
                          : pixel(0) >> shift | pixel(1) << (24 - shift);
    }
}

template <int Across, int Down>
__global__ void __launch_bounds__(TILE_THREADS)
    jpeg_write_pixels(const __grid_constant__ sm_jpeg_frame f, sm_jpeg_planes planes, sm_image to) {
    __shared__ uint32_t tile[SIDE * PITCH];
    const unsigned columns = SM_CEIL_DIV(to.shape.width, SIDE);
    const int x = blockIdx.x % columns * SIDE, y = blockIdx.x / columns * SIDE;
    to.data = sm_row(&to, y) + x * f.components;
    to.shape.width = min(to.shape.width - x, SIDE);
    to.shape.height = min(to.shape.height - y, SIDE);
    const auto stored = [&](int across, int down) {
        return sm_stored_point(f.orientation, f.width, f.height, x + across, y + down);
    };
    const sm_point a = stored(0, 0), b = stored(to.shape.width - 1, to.shape.height - 1);
    const int left = min(a.x, b.x) & -SM_JPEG_RUN, top = min(a.y, b.y);
    const int runs = (max(a.x, b.x) - left) / SM_JPEG_RUN + 1;
    const unsigned rows = abs(a.y - b.y) + 1;
    const bool wide = runs > RUNS; // a mirrored square can straddle one more
    for (unsigned i = threadIdx.x, y_in; (y_in = wide ? i / (RUNS + 1) : i / RUNS) < rows;
         i += TILE_THREADS)
        if (const int run = i - y_in * (RUNS + wide); run < runs)
            sm_jpeg_run(&f, Across, Down, &planes, {left + run * SM_JPEG_RUN, top + int(y_in)},
                        tile + y_in * PITCH + run * SM_JPEG_RUN);
    __syncthreads();

    const auto place = [&](sm_point p) {
        return (p.y - top) * PITCH + p.x - left;
    };
    const int step_x = place(stored(1, 0)) - place(a), step_y = place(stored(0, 1)) - place(a);
    if (f.components == 1)
        write_square<1>(to, tile + place(a), step_x, step_y);
    else
        write_square<3>(to, tile + place(a), step_x, step_y);
}

} // namespace

void restore_pixels(sm_lane *lane, const int16_t *coefficients, const sm_jpeg_frame &f,
                    const sm_image &to, uint64_t *declined) {
    auto *samples = allocate<uint8_t>(lane, size_t(sm_jpeg_blocks(&f)) * SM_JPEG_BLOCK);
    if (!samples)
        return;
    const sm_jpeg_planes planes = sm_jpeg_planes_in(&f, samples);
    const sm_jpeg_frame shrunk = sm_jpeg_shrunk_frame(&f);
    const size_t squares =
        size_t(SM_CEIL_DIV(shrunk.width, SIDE)) * SM_CEIL_DIV(shrunk.height, SIDE);
    launch(lane, f.halvings ? jpeg_restore_blocks<true> : jpeg_restore_blocks<false>,
           grid_for(sm_jpeg_blocks(&f), BLOCK_THREADS), f, coefficients, planes, declined);
    with_constant<1, 2>(shrunk.across, [&](auto across) {
        with_constant<1, 2>(shrunk.down, [&](auto down) {
            launch(lane, jpeg_write_pixels<decltype(across)::value, decltype(down)::value>,
                   {squares, TILE_THREADS}, shrunk, planes, to);
        });
    });
}
