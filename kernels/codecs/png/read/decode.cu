// The PNG decoder's memory, and its stages in order.
#include "kernels/codecs/png/read/inflate.cuh"

namespace {

struct Memory {
    Inflation inflation;
    Rows rows;
    size_t cleared, size; // the first bytes must begin as zeros
};

// A group's tiles are resolved one after the other, and then so are the groups. This balances the
// two.
int group_bits_for(size_t size) {
    int bits = 16;
    while (uint64_t(1) << 2 * bits < uint64_t(size) * 2048)
        bits++;
    return bits;
}

// The limits leave room for blocks of 1 KiB on average, or a block to each row; and for flat
// pictures, whose repeating bits can all be suspects.
Memory lay_out(uint8_t *block, size_t stream_size, int row_size, int height) {
    const size_t size = (size_t(row_size) + 1) * height;
    Inflation f = {nullptr, uint32_t(8 * stream_size), uint32_t(size)};
    f.most_suspects = uint32_t(stream_size / 64 + size / 256 + 64);
    f.most_windows = uint32_t(stream_size / 1024 + size / 16384 + 64 +
                              SM_MIN(size_t(height), stream_size / 128));
    f.most_runs = SM_MIN(f.most_windows, 1u << 17); // one thread follows their chain
    f.slot_mask = (4u << (31 - __builtin_clz(f.most_runs))) - 1;
    f.group_bits = group_bits_for(size);
    Rows rows = {nullptr, 0, row_size, height};
    Parts parts = {block, 0};
    f.progress = parts.take<Progress>(1);
    f.slots = parts.take<uint32_t>(f.slot_mask + 1);
    f.stretches = parts.take<Stretch>(f.bits / STRETCH + 1);
    rows.edges = parts.take<uint64_t>(size_t(SM_CEIL_DIV(height, WARP)) * SM_CEIL_DIV(row_size, 4));
    f.cells = parts.take<Cell>(SM_ROUND_UP(size, TILE));
    const size_t cleared = parts.size;
    f.suspects = parts.take<uint32_t>(f.most_suspects);
    f.runs = parts.take<Run>(f.most_runs);
    f.windows = parts.take<Window>(f.most_windows);
    f.histories = parts.take<uint8_t>(((size >> f.group_bits) + 1) * HISTORY);
    rows.filters = parts.take<uint8_t>(height);
    return {f, rows, cleared, parts.size};
}

template <int Bytes> __device__ void copy_pixel(uint8_t *to, uint32_t samples) {
#pragma unroll
    for (int i = 0; i < Bytes; i++)
        to[i] = uint8_t(samples >> 8 * i);
}

// A thread takes four pixels, which make whole words of the image; the last reach into its padding.
template <int Bytes>
__global__ void png_look_up_pixels(sm_image to, Rows rows, int depth, const uint32_t *lookup) {
    const Pixel p = own_pixel({SM_CEIL_DIV(to.shape.width, 4), to.shape.height});
    if (!p)
        return;
    uint8_t bytes[4 * Bytes];
    uint32_t words[Bytes];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int x = min(4 * p.x + i, to.shape.width - 1);
        copy_pixel<Bytes>(bytes + i * Bytes,
                          __ldg(lookup + sm_png_sample(rows.data + p.y * rows.stride, x, depth)));
    }
    memcpy(words, bytes, sizeof words);
#pragma unroll
    for (int i = 0; i < Bytes; i++)
        if (4 * (p.x * Bytes + i) < sm_row_size(to.shape))
            reinterpret_cast<uint32_t *>(sm_row(&to, p.y))[p.x * Bytes + i] = words[i];
}

__global__ void png_spread_pixels(sm_image to, Rows rows,
                                  const __grid_constant__ sm_png_storage storage) {
    if (const Pixel p = own_pixel(to.shape))
        sm_png_spread_pixel(&storage, rows.data + p.y * rows.stride, p.x,
                            sm_row(&to, p.y) + p.x * sm_pixel_size(to.shape));
}

void widen(sm_lane *lane, const sm_png_pixels *png, const Rows &rows, const uint32_t *lookup,
           const sm_image &to) {
    if (sm_png_pixel_bits(png->storage) > 8)
        return launch(lane, png_spread_pixels, pixel_grid(to.shape), to, rows, png->storage);
    with_constant<1, 2, 3, 4>(to.shape.channels, [&](auto bytes) {
        launch(lane, png_look_up_pixels<decltype(bytes)::value>,
               pixel_grid({SM_CEIL_DIV(to.shape.width, 4), to.shape.height}), to, rows,
               png->storage.depth, lookup);
    });
}

} // namespace

size_t sm_png_decoding_scratch(sm_shape shape, size_t file_size) {
    return lay_out(nullptr, file_size, sm_row_size(shape), shape.height).size + file_size +
           sm_image_size(shape) + SM_MIB;
}

void sm_cuda_decode_png(sm_lane *lane, const sm_png_pixels *png, const sm_image *to,
                        uint64_t *declined) {
    const uint64_t mark = sm_lane_mark(lane);
    const int row_size = int(sm_png_row_size(png->storage, to->shape.width));
    const int height = to->shape.height;
    const size_t stream_size = png->staged.size - sizeof(sm_png_lookup) - SM_PNG_MARGIN;
    const bool direct = png->storage.depth == 8 && row_size == sm_row_size(to->shape);
    const size_t stride = direct ? to->stride : SM_ROUND_UP(row_size, SM_ROW_ALIGN);
    const auto *staged =
        static_cast<uint32_t *>(sm_lane_upload(lane, png->staged.data, png->staged.size));
    uint8_t *stored = direct ? to->data : allocate<uint8_t>(lane, stride * height);
    auto *block = allocate<uint8_t>(lane, lay_out(nullptr, stream_size, row_size, height).size);
    if (!block)
        return;
    Memory m = lay_out(block, stream_size, row_size, height);
    m.inflation.words = staged + sizeof(sm_png_lookup) / sizeof *staged;
    m.rows.data = stored;
    m.rows.stride = stride;

    sm_lane_fill(lane, block, 0, m.cleared);
    find_blocks(lane, m.inflation);
    find_resumptions(lane, m.inflation);
    measure_runs(lane, m.inflation);
    mark_tokens(lane, m.inflation);
    resolve_rows(lane, m.inflation, m.rows);
    unfilter_rows(lane, m.inflation, m.rows, SM_CEIL_DIV(sm_png_pixel_bits(png->storage), 8),
                  declined);
    if (!direct)
        widen(lane, png, m.rows, staged, *to);
    sm_lane_release(lane, mark);
}
