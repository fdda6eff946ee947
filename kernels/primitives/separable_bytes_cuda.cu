// The separable filter where Pillow's rules make the middle whole bytes: u8 without alpha.
#include "kernels/primitives/reduce.cuh"
#include "kernels/primitives/separable.cuh"
#include "kernels/primitives/tensor.cuh"

namespace {

// Along the rows the filter is a product with a banded matrix of weights. The tensor cores multiply
// bytes, so each byte of the weights gets a product of its own; their sum wraps to the exact one.
// A warp makes 8 samples of TILES times 16 rows.
constexpr int TILES = 4, ROWS = 16 * TILES, WARPS = 4;

// Byte `index` of each of four words.
__device__ uint32_t bytes_of(const uint32_t *words, int index) {
    const unsigned picks = 0x40 + 0x11 * index;
    return __byte_perm(__byte_perm(words[0], words[1], picks),
                       __byte_perm(words[2], words[3], picks), 0x5410);
}

__device__ uint32_t level_of(const int (&parts)[4][4], int i) {
    uint32_t sum = 1 << (SM_WEIGHT_BITS - 1);
#pragma unroll
    for (int byte = 0; byte < 4; byte++)
        sum += uint32_t(parts[byte][i]) << 8 * byte;
    return SM_CLAMP(int(sum) >> SM_WEIGHT_BITS, 0, UINT8_MAX);
}

template <int Channels>
__global__ void __launch_bounds__(WARPS *WARP)
    separable_bytes_across(const __grid_constant__ sm_separable s) {
    const int samples = s.middle.shape.width * Channels, height = s.middle.shape.height;
    const unsigned columns = SM_CEIL_DIV(samples, 8 * WARPS);
    const int left = (blockIdx.x % columns * WARPS + threadIdx.x / WARP) * 8;
    const int top = blockIdx.x / columns * ROWS, line = lane_index() / 4, part = lane_index() % 4;
    if (left >= samples)
        return;
    const int sample = min(left + line, samples - 1), span = s.across.taps * Channels;
    const int start = s.across.starts[sample / Channels] * Channels;
    const sm_weight *weights = sm_weights_of(&s.across, sample / Channels);
    int sums[TILES][4][4] = {};
    for (int base = warp_min(start) & -8, end = warp_max(start) + span; base < end; base += 32) {
        const int at = base + 8 * part;
        uint32_t own[8];
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const unsigned offset = at + i - start - sample % Channels;
            const bool counts = offset < unsigned(span) && offset % Channels == 0;
            own[i] = counts ? weights[offset / Channels].fixed : 0;
        }
        uint2 rows[2 * TILES];
#pragma unroll
        for (int i = 0; i < 2 * TILES; i++) {
            const uint8_t *row = sm_row(&s.from, min(top + 8 * i + line, height - 1));
            rows[i] = at < end ? __ldg(reinterpret_cast<const uint2 *>(row + at)) : uint2{};
        }
#pragma unroll
        for (int byte = 0; byte < 4; byte++) {
            const uint2 column = {bytes_of(own, byte), bytes_of(own + 4, byte)};
#pragma unroll
            for (int i = 0; i < TILES; i++)
                if (top + 16 * i < height)
                    multiply_add(sums[i][byte], rows[2 * i], rows[2 * i + 1], column);
        }
    }
#pragma unroll
    for (int i = 0; i < 2 * TILES; i++)
        if (const int y = top + 8 * i + line; y < height)
            reinterpret_cast<uint16_t *>(sm_row(&s.middle, y) + left)[part] = uint16_t(
                level_of(sums[i / 2], i % 2 * 2) | level_of(sums[i / 2], i % 2 * 2 + 1) << 8);
}

// A thread to a word. A byte in the last place of 2^23 becomes a float sooner than by conversion.
__global__ void separable_bytes_down(const __grid_constant__ sm_separable s, sm_shape words,
                                     int top) {
    const Pixel p = own_pixel(words);
    if (!p)
        return;
    const int y = top + p.y;
    const sm_weight *weights = sm_weights_of(&s.down, y);
    const uint8_t *from = sm_row(&s.middle, s.down.starts[y]) + 4 * p.x;
    float sums[4] = {};
#pragma unroll 4
    for (int k = 0; k < s.down.taps; k++, from += s.middle.stride) {
        const uint32_t word = __ldg(reinterpret_cast<const uint32_t *>(from));
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i] += weights[k].real *
                       (__uint_as_float(__byte_perm(word, 0x4b000000, 0x7440 + i)) - 0x1p23f);
    }
    uint32_t word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        word |= uint32_t(sm_round_byte(sums[i])) << 8 * i;
    reinterpret_cast<uint32_t *>(sm_row(&s.to, y))[p.x] = word;
}

} // namespace

void filter_bytes(sm_lane *lane, sm_separable s) {
    s.middle.shape.dtype = SM_U8;
    s.middle.stride = sm_tight_stride(s.middle.shape);
    const int samples = sm_row_size(s.to.shape);
    in_pieces_across(lane, s, [&](const sm_separable &part, double work) {
        const size_t blocks =
            size_t(SM_CEIL_DIV(samples, 8 * WARPS)) * SM_CEIL_DIV(part.middle.shape.height, ROWS);
        with_constant<1, 2, 3, 4>(s.to.shape.channels, [&](auto channels) {
            launch(lane, separable_bytes_across<decltype(channels)::value>,
                   {blocks, WARPS * WARP, work}, part);
        });
    });
    in_pieces_down(lane, s, [&](int top, int count, double work) {
        const sm_shape words = {SM_CEIL_DIV(samples, 4), count};
        launch(lane, separable_bytes_down, pixel_grid(words).doing(work), s, words, top);
    });
}
