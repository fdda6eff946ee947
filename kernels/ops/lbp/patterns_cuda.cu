#include "kernels/ops/lbp/patterns.h"
#include "kernels/primitives/scan.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

using Words = Vector<uint32_t>;
constexpr uint32_t TOPS = 0x80808080;

// A thread takes 16 columns in STRIP rows that are a radius apart, so each row that it loads serves
// three of its outputs.
constexpr int THREADS = 128, STRIP = 8;

struct Row {
    Words left, centre, right;
};

// Sixteen bytes from any column on. What lies outside the row only ever reaches the border.
__device__ Words load_from(const uint8_t *row, int x, int last) {
    const Words low = Words::load(row + SM_CLAMP(x & -VECTOR, 0, last));
    const Words high = Words::load(row + SM_CLAMP((x & -VECTOR) + VECTOR, 0, last));
    uint32_t words[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        words[i] = i < 4 ? low.samples[i % 4] : high.samples[i % 4];
#pragma unroll
    for (int i = 0; i < 6; i++)
        words[i] = x & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
        words[i] = x & 4 ? words[i + 1] : words[i];
    Words shifted;
#pragma unroll
    for (int i = 0; i < 4; i++)
        shifted.samples[i] = __funnelshift_r(words[i], words[i + 1], 8 * x);
    return shifted;
}

// With Near, the radius is at most a word.
template <bool Near> __device__ Row load_row(const sm_image &grey, int x, int y, int radius) {
    const uint8_t *row =
        grey.data + int64_t(SM_CLAMP(y, 0, grey.shape.height - 1)) * int(grey.stride);
    const int last = (grey.shape.width - 1) & -VECTOR;
    if constexpr (!Near)
        return {load_from(row, x - radius, last), Words::load(row + x),
                load_from(row, x + radius, last)};
    const auto *words = reinterpret_cast<const uint32_t *>(row + x);
    const uint32_t before = x > 0 ? words[-1] : 0, after = x < last ? words[4] : 0;
    Row r = {{}, Words::load(row + x)};
    const uint32_t *own = r.centre.samples;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        r.left.samples[i] =
            __byte_perm(i > 0 ? own[i - 1] : before, own[i], 0x7654 - 0x1111 * radius);
        r.right.samples[i] =
            __byte_perm(own[i], i < 3 ? own[i + 1] : after, 0x3210 + 0x1111 * radius);
    }
    return r;
}

// Any function of three words' bits, by its truth table, in one instruction. Left to itself, the
// compiler takes twice as many here.
template <unsigned Table> __device__ uint32_t logic(uint32_t a, uint32_t b, uint32_t c) {
    uint32_t bits = 0;
#ifdef __CUDA_ARCH__
    asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(bits) : "r"(a), "r"(b), "r"(c), "n"(Table));
#else
    for (int i = 0; i < 8; i++)
        bits |= Table >> i & 1 ? (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c) : 0;
#endif
    return bits;
}

constexpr unsigned A = 0xf0, B = 0xcc, C = 0xaa; // the tables of its three arguments
constexpr unsigned CHOOSE = (A & B) | (~A & C);

// Four codes. Each comparison leaves its answer in the top bit of each byte.
__device__ uint32_t codes_of(const Row &above, const Row &level, const Row &below, int i) {
    const uint32_t centre = level.centre.samples[i];
    const uint32_t neighbours[] = {above.left.samples[i],  above.centre.samples[i],
                                   above.right.samples[i], level.right.samples[i],
                                   below.right.samples[i], below.centre.samples[i],
                                   below.left.samples[i],  level.left.samples[i]};
    uint32_t codes = 0;
#pragma unroll
    for (int k = 7; k >= 0; k--) {
        const uint32_t n = neighbours[k], by_low_bits = (n | TOPS) - (centre & ~TOPS);
        const uint32_t reaches = logic<(A & ~B) | (~(A ^ B) & C)>(n, centre, by_low_bits);
        codes = k == 7 ? reaches : logic<CHOOSE>(TOPS, reaches, codes >> 1);
    }
    return codes;
}

__device__ uint32_t look_up(const uint8_t *table, uint32_t codes) {
    const auto at = [&](int i) -> uint32_t {
        return table[__byte_perm(codes, 0, 0x4440 + i)];
    };
    return (at(0) + at(1) * 0x100) + (at(2) + at(3) * 0x100) * 0x10000;
}

template <bool Identity, bool Near>
__global__ void __launch_bounds__(THREADS)
    lbp_code_bytes(sm_image to, sm_image grey, const __grid_constant__ sm_patterns p, int across) {
    alignas(4) __shared__ uint8_t table[256];
    for (int i = threadIdx.x; !Identity && i < 256; i += THREADS)
        table[i] = p.table[i];
    if (!Identity)
        __syncthreads();
    const int r = p.radius, width = to.shape.width, height = to.shape.height,
              strip = blockIdx.x / across;
    const int x = (blockIdx.x % across * THREADS + threadIdx.x) * VECTOR,
              top = strip / r * r * STRIP + strip % r;
    if (x >= width)
        return;
    const uint32_t border = p.border * 0x01010101u;
    Words inner = {{~0u, ~0u, ~0u, ~0u}};
    if (x < r || x + VECTOR > width - r)
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            inner.samples[i / 4] &= sm_is_inner(x + i, width, r) ? ~0u : ~(0xffu << 8 * (i % 4));
    Row above = load_row<Near>(grey, x, top - r, r), level = load_row<Near>(grey, x, top, r);
#pragma unroll
    for (int step = 0; step < STRIP; step++) {
        const int y = top + step * r;
        const Row below = load_row<Near>(grey, x, y + r, r);
        Words codes;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint32_t own = codes_of(above, level, below, i);
            codes.samples[i] =
                logic<CHOOSE>(inner.samples[i], Identity ? own : look_up(table, own), border);
        }
        if (y < height && !sm_is_inner(y, height, r))
            Words{{border, border, border, border}}.store(sm_row(&to, y) + x);
        else if (y < height)
            codes.store(sm_row(&to, y) + x);
        above = level;
        level = below;
    }
}

__global__ void lbp_code_floats(sm_image to, sm_image grey, const __grid_constant__ sm_patterns p) {
    if (const Pixel at = own_pixel(to.shape))
        sm_row(&to, at.y)[at.x] = sm_pattern_of_floats(&grey, &p, at.x, at.y);
}

void code(sm_lane *lane, const sm_image *to, const sm_image *grey, const sm_patterns *p) {
    if (grey->shape.dtype == SM_F32)
        return launch(lane, lbp_code_floats, pixel_grid(to->shape), *to, *grey, *p);
    const int across = SM_CEIL_DIV(to->shape.width, THREADS * VECTOR), height = to->shape.height;
    const size_t strips =
        size_t(SM_CEIL_DIV(height, STRIP * p->radius)) * SM_MIN(p->radius, height);
    const auto kernel =
        p->radius <= 4 ? (p->identity ? lbp_code_bytes<true, true> : lbp_code_bytes<false, true>)
                       : (p->identity ? lbp_code_bytes<true, false> : lbp_code_bytes<false, false>);
    launch(lane, kernel, {across * strips, THREADS}, *to, *grey, *p, across);
}

// A block counts a band of one cell's rows in shared memory, 16 codes to a load. Each lane of a
// warp has a copy of the counts, in a bank of its own.
constexpr int COUNT_THREADS = 512, COPIES = WARP;
constexpr size_t LEAST_BAND = 32 << 10, MOST_BAND = 128 << 10;

__global__ void __launch_bounds__(COUNT_THREADS)
    lbp_count_codes(uint64_t *counts, sm_image codes, const __grid_constant__ sm_patterns p,
                    int bands, int band_rows) {
    __shared__ uint32_t own[256 * COPIES];
    for (int i = threadIdx.x; i < 256 * COPIES; i += COUNT_THREADS)
        own[i] = 0;
    __syncthreads();
    const int block = gridDim.x - 1 - blockIdx.x; // the last codes are still in the L2 cache
    const int cell = block / bands, column = cell % p.columns, row = cell / p.columns;
    const int left = sm_cell_edge(column, p.columns, codes.shape.width, p.radius);
    const int right = sm_cell_edge(column + 1, p.columns, codes.shape.width, p.radius);
    const int top =
        sm_cell_edge(row, p.rows, codes.shape.height, p.radius) + block % bands * band_rows;
    const int rows =
        min(band_rows, sm_cell_edge(row + 1, p.rows, codes.shape.height, p.radius) - top);
    const int loads = left < right ? SM_CEIL_DIV(right, VECTOR) - left / VECTOR : 0;
    uint32_t *copy = own + threadIdx.x % COPIES;
    const int each = max(loads, 1), down = COUNT_THREADS / each, along = COUNT_THREADS % each;
    int y = loads ? threadIdx.x / each : rows, at = threadIdx.x % each;
    const auto load = [&] {
        return y < rows ? Words::load(sm_row(&codes, top + y) + (left / VECTOR + at) * VECTOR)
                        : Words{};
    };
    for (Words next = load(); y < rows;) {
        const int x = (left / VECTOR + at) * VECTOR;
        const Words some = next;
        at += along, y += down + (at >= each), at -= at >= each ? each : 0;
        next = load();
        const auto add = [&](int k, uint32_t amount) {
            atomicAdd(copy + __byte_perm(some.samples[k / 4], 0, 0x4440 + k % 4) * COPIES, amount);
        };
        if (x >= left && x + VECTOR <= right) {
#pragma unroll
            for (int k = 0; k < VECTOR; k++)
                add(k, 1);
            continue;
        }
#pragma unroll
        for (int k = 0; k < VECTOR; k++)
            add(k, x + k >= left && x + k < right);
    }
    __syncthreads();
    uint32_t sum = 0;
    for (int i = 0; threadIdx.x < 256 && i < COPIES; i++)
        sum += own[threadIdx.x * COPIES + (threadIdx.x + i) % COPIES];
    if (sum > 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(counts) + size_t(cell) * p.bins +
                      threadIdx.x,
                  sum);
}

void count(sm_lane *lane, uint64_t *counts, const sm_image *codes, const sm_patterns *p) {
    const size_t cells = size_t(p->columns) * p->rows;
    const size_t share = sm_image_size(codes->shape) / (4 * size_t(lane->device->processors));
    const int band_size = int(SM_CLAMP(share, LEAST_BAND, MOST_BAND));
    const int band_rows = SM_CEIL_DIV(band_size, SM_CEIL_DIV(codes->shape.width, p->columns));
    const int bands = SM_CEIL_DIV(SM_CEIL_DIV(codes->shape.height, p->rows), band_rows);
    sm_lane_fill(lane, counts, 0, cells * p->bins * sizeof *counts);
    launch(lane, lbp_count_codes, {cells * bands, COUNT_THREADS}, counts, *codes, *p, bands,
           band_rows);
}

} // namespace

const sm_pattern_routines *sm_patterns_cuda(void) {
    static const sm_pattern_routines routines = {code, count};
    return &routines;
}
