// The JPEG decoder's kernels. What each thread does is in huffman.h and pixels.h.
#include "kernels/codecs/jpeg/jpeg_cuda.h"
#include "kernels/codecs/jpeg/pixels.h"
#include "kernels/primitives/scan.cuh"

namespace {

constexpr int PIECES = 256; // to a block
constexpr int RUN_UP = 32;  // of those, the ones that only lead up to its own
constexpr int BLOCK_THREADS = 64;

struct Progress {
    sm_jpeg_state *entries, *exits; // each piece's exit is what its entry led to
    sm_jpeg_counts *counts;
};

// Makes the stream use a copy of its tables in shared memory.
__device__ void share_tables(sm_jpeg_stream &s) {
    constexpr int SIZE = sizeof(sm_jpeg_table) / sizeof(uint4);
    static_assert(sizeof(sm_jpeg_table) % sizeof(uint4) == 0);
    __shared__ uint4 copy[2 * SM_JPEG_COMPONENTS * SIZE];
    for (int i = threadIdx.x; i < 2 * (s.mcu_blocks - s.luma_blocks + 1) * SIZE; i += PIECES)
        copy[i] = __ldg(reinterpret_cast<const uint4 *>(s.tables) + i);
    s.tables = reinterpret_cast<const sm_jpeg_table *>(copy);
    __syncthreads();
}

// Brings a block's pieces into step with each other, which takes at most a round for each. In the
// first launch the run-up nearly always gives its own first piece the right entry. Later launches
// take that from the block before, whose last exit may change meanwhile; either value will do,
// since the next launch or the last pass looks again.
__global__ void __launch_bounds__(PIECES, 2)
    jpeg_synchronise(sm_jpeg_stream s, Progress p, bool fresh) {
    __shared__ sm_jpeg_state exits[PIECES];
    const uint32_t piece = blockIdx.x * (PIECES - RUN_UP) + threadIdx.x - RUN_UP;
    const bool own = threadIdx.x >= RUN_UP && piece < s.piece_count;
    const bool active = fresh ? piece < s.piece_count : own, resumed = !fresh && own;
    const sm_jpeg_state known = resumed ? p.entries[piece] : ~0u;
    sm_jpeg_state entry = known;
    sm_jpeg_state wanted =
        resumed && piece > 0 ? *const_cast<volatile sm_jpeg_state *>(p.exits + piece - 1) : 0;
    if (!__syncthreads_or(active && wanted != entry))
        return;
    exits[threadIdx.x] = resumed ? p.exits[piece] : 0;
    share_tables(s);
    for (int round = 0; round < PIECES; round++) {
        if (active && wanted != entry) {
            sm_jpeg_state state = entry = wanted;
            sm_jpeg_walk(&s, piece, &state, nullptr, nullptr);
            exits[threadIdx.x] = state;
        }
        __syncthreads();
        wanted = threadIdx.x > (fresh ? 0 : RUN_UP) ? exits[threadIdx.x - 1] : wanted;
        if (!__syncthreads_or(active && wanted != entry))
            break;
    }
    if (!own || entry == known)
        return;
    sm_jpeg_counts counts = {};
    p.entries[piece] = entry;
    sm_jpeg_walk(&s, piece, &entry, &counts, nullptr);
    p.exits[piece] = entry;
    p.counts[piece] = counts;
}

__global__ void __launch_bounds__(PIECES, 2)
    jpeg_write_coefficients(sm_jpeg_stream s, Progress p, int16_t *coefficients,
                            uint64_t *declined) {
    share_tables(s);
    __builtin_assume(coefficients != nullptr);
    if (thread_index() < s.piece_count &&
        !sm_jpeg_write_piece(&s, uint32_t(thread_index()), p.exits, p.counts, coefficients))
        *declined = true;
}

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
        sound = sm_jpeg_restore_block(&f, index, zigzag, &planes);
    }
    if (__syncthreads_or(!sound) && threadIdx.x == 0)
        *declined = true;
}

// A thread makes four pixels of a row, and a block a tile that is compact whichever way it is read.
constexpr int TILE_GROUPS = 16, TILE_ROWS = 16;

template <int Across, int Down, bool Upright>
__global__ void __launch_bounds__(TILE_GROUPS *TILE_ROWS)
    jpeg_write_pixels(const __grid_constant__ sm_jpeg_frame f, sm_jpeg_planes planes, sm_image to,
                      int columns) {
    const int x = 4 * (blockIdx.x % columns * TILE_GROUPS + threadIdx.x % TILE_GROUPS);
    const int y = blockIdx.x / columns * TILE_ROWS + threadIdx.x / TILE_GROUPS;
    if (x >= to.shape.width || y >= to.shape.height)
        return;
    uint32_t p[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        // Upright, pixels past the edge come from the MCU's padding and land in the row's.
        const sm_point at = Upright ? sm_point{x + i, y}
                                    : sm_stored_point(f.orientation, f.width, f.height,
                                                      min(x + i, to.shape.width - 1), y);
        p[i] = sm_jpeg_pixel(&f, Across, Down, &planes, at);
    }
    auto *words = reinterpret_cast<uint32_t *>(sm_row(&to, y) + x * f.components);
    if (f.components == 1) {
        words[0] = p[0] | p[1] << 8 | p[2] << 16 | p[3] << 24;
        return;
    }
#pragma unroll
    for (int i = 0; i < 3; i++)
        if (x + i < to.shape.width)
            words[i] = p[i] >> 8 * i | p[i + 1] << (24 - 8 * i);
}

void write_pixels(sm_lane *lane, const sm_jpeg_frame &f, const sm_jpeg_planes &planes,
                  const sm_image &to) {
    const int columns = SM_CEIL_DIV(to.shape.width, 4 * TILE_GROUPS);
    const Grid grid = {size_t(columns) * SM_CEIL_DIV(to.shape.height, TILE_ROWS),
                       TILE_GROUPS * TILE_ROWS};
    with_constant<1, 2>(f.across, [&](auto across) {
        with_constant<1, 2>(f.down, [&](auto down) {
            constexpr int Across = decltype(across)::value, Down = decltype(down)::value;
            launch(lane,
                   f.orientation == SM_UPRIGHT ? jpeg_write_pixels<Across, Down, true>
                                               : jpeg_write_pixels<Across, Down, false>,
                   grid, f, planes, to, columns);
        });
    });
}

// Where something in the packed scan is in its copy.
template <class T> const T *moved(const T *inside, sm_bytes packed_scan, const uint8_t *copy) {
    return reinterpret_cast<const T *>(
        copy + (reinterpret_cast<const uint8_t *>(inside) - packed_scan.data));
}

} // namespace

void sm_cuda_decode_jpeg(sm_lane *lane, const sm_jpeg_frame *frame, sm_bytes packed_scan,
                         const sm_jpeg_stream *stream, const sm_image *to, uint64_t *declined) {
    const uint64_t mark = sm_lane_mark(lane);
    const size_t samples = size_t(stream->blocks) * SM_JPEG_BLOCK, pieces = stream->piece_count;
    const auto *copy =
        static_cast<uint8_t *>(sm_lane_upload(lane, packed_scan.data, packed_scan.size));
    const Progress progress = {allocate<sm_jpeg_state>(lane, pieces),
                               allocate<sm_jpeg_state>(lane, pieces),
                               allocate<sm_jpeg_counts>(lane, pieces + 1)};
    auto *coefficients = allocate<int16_t>(lane, samples);
    auto *bytes = allocate<uint8_t>(lane, samples);
    if (!bytes)
        return;
    const sm_jpeg_planes planes = sm_jpeg_planes_in(frame, bytes);
    sm_jpeg_stream s = *stream;
    s.tables = moved(s.tables, packed_scan, copy);
    s.pieces = moved(s.pieces, packed_scan, copy);
    s.words = moved(s.words, packed_scan, copy);

    // Each launch after the first carries a correction at least one block further. A stream that
    // stays out of step for longer than that, as a flat picture's can, is declined.
    const Grid grid = {SM_CEIL_DIV(pieces, PIECES - RUN_UP), PIECES};
    for (size_t pass = 0; pass < SM_MIN(grid.blocks, 3); pass++)
        launch(lane, jpeg_synchronise, grid, s, progress, pass == 0);
    scan_array(lane, progress.counts, s.piece_count);
    sm_lane_fill(lane, coefficients, 0, samples * sizeof *coefficients);
    launch(lane, jpeg_write_coefficients, grid_for(pieces, PIECES), s, progress, coefficients,
           declined);
    launch(lane, jpeg_restore_blocks, grid_for(s.blocks, BLOCK_THREADS), *frame, coefficients,
           planes, declined);
    write_pixels(lane, *frame, planes, *to);
    sm_lane_release(lane, mark);
}
