// SURF's descriptors on the GPU, in three launches: each keypoint's window is turned, shrunk to a
// patch, and summed.
#include "kernels/ops/keypoints/surf/describe.cuh"
#include "kernels/primitives/reduce.cuh"

namespace {

// Four rows are interleaved, so that a line of the cache holds a patch of 8 by 4, whichever way a
// window is turned.
template <class Index> __device__ Index quad_index(unsigned width, unsigned x, unsigned y) {
    return Index(y) * width + y % 4 * (Index(1) - width) + 4 * x;
}

__global__ void surf_pack_quads(uint32_t *quads, sm_image grey) {
    if (const Pixel p = own_pixel(grey.shape))
        quads[quad_index<size_t>(grey.shape.width, p.x, p.y)] = sm_quad_of(&grey, p.x, p.y);
}

constexpr int CELLS = SM_PATCH * SM_PATCH;

// A window above this would keep one block busy long after the others, so several share it.
constexpr int LARGE_SIDE = 200;

constexpr int AT_ONCE = 4; // pixels of a row, which may go on past its end

struct Patch {
    sm_window window;
    uint8_t cells[CELLS];
    bool inside; // the window is well clear of the picture's edges, and its indices fit 32 bits
};
static_assert(sizeof(Patch) + sizeof(int) <= SM_DESCRIBING_SCRATCH, "as planned");

struct Patches {
    Patch *all;
    int *large; // their number, and then which they are
};

// A block to a keypoint, and a thread to a wavelet and then to a sector.
constexpr int TURN_THREADS = SM_ROUND_UP(SM_WAVELETS, WARP);

// sm_in_sector, for whole degrees in a unit that makes a word wrap round once a turn.
constexpr uint32_t DEGREE = UINT32_MAX / 360;

__device__ bool in_sector(int sector, uint32_t angle) {
    return angle - (5 * sector * DEGREE - 59 * DEGREE / 2) < 59 * DEGREE;
}

__device__ sm_gradient strongest_sector(const sm_describing &d, const sm_keypoint &k) {
    alignas(16) __shared__ sm_gradient wavelets[SM_WAVELETS];
    __shared__ sm_gradient sums[SM_SECTORS];
    alignas(16) __shared__ uint32_t angles[SM_WAVELETS];
    __shared__ unsigned long long winner; // strength << 32 | ~sector
    const int own = threadIdx.x;
    if (own < SM_WAVELETS)
        angles[own] = DEGREE * uint32_t(sm_whole_degrees(wavelets[own] = sm_wavelet(&d, &k, own)));
    if (own == 0)
        winner = 0;
    __syncthreads();
    uint64_t key = 0;
    if (own < SM_SECTORS) {
        sm_gradient sum = {0, 0};
#pragma unroll
        for (int i = 0; i < SM_WAVELETS; i++) {
            const sm_gradient more = {sum.x + wavelets[i].x, sum.y + wavelets[i].y};
            sum = in_sector(own, angles[i]) ? more : sum;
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

__global__ void __launch_bounds__(TURN_THREADS)
    surf_turn(const __grid_constant__ sm_describing d, sm_keypoint *keypoints, Patches patches) {
    sm_keypoint k = keypoints[blockIdx.x];
    const sm_gradient strongest = d.upright ? sm_gradient{0, 0} : strongest_sector(d, k);
    if (threadIdx.x > 0)
        return;
    const sm_window w = sm_orient(&d, &k, strongest);
    keypoints[blockIdx.x].angle = k.angle;
    if (!patches.all)
        return;
    const float reach = float(w.side) * (fabsf(w.cos) + fabsf(w.sin)) / 2 + 2 + AT_ONCE;
    patches.all[blockIdx.x].window = w;
    patches.all[blockIdx.x].inside =
        k.x >= reach && k.y >= reach && k.x + reach < float(d.picture.width) &&
        k.y + reach < float(min(unsigned(d.picture.height), INT32_MAX / unsigned(d.picture.width)));
    if (w.side > LARGE_SIDE)
        patches.large[1 + atomicAdd(patches.large, 1)] = blockIdx.x;
}

// A float from this up to twice this has a whole number in its low bits. That converts either way
// by an addition, which a GPU does eight times as fast.
constexpr float WHOLE = 1 << 23;
constexpr uint32_t WHOLE_BITS = 0x4b000000;

__device__ int whole_of(float raised) {
    return int(__float_as_uint(raised) - WHOLE_BITS);
}

__device__ float raised_byte(uint32_t quad, int index) {
    return __uint_as_float(__byte_perm(quad, WHOLE_BITS, 0x7540 + index));
}

// sm_window_spot and sm_blend_quad. An index is linear in a multiple of four, such as WHOLE_BITS.
template <bool Inside>
__device__ uint32_t window_pixel(const sm_describing &d, const sm_window &w, float column,
                                 float row) {
    const float x = w.x - row * w.sin + column * w.cos, y = w.y + row * w.cos + column * w.sin;
    const float right = float(d.picture.width - 1), bottom = float(d.picture.height - 1);
    const bool inside = Inside || (x >= 0) & (y >= 0) & (x < right) & (y < bottom);
    const float left = inside ? __fadd_rz(x, WHOLE) : fminf(fmaxf(x, 0), right) + WHOLE,
                top = inside ? __fadd_rz(y, WHOLE) : fminf(fmaxf(y, 0), bottom) + WHOLE;
    const float across = inside ? x - (left - WHOLE) : 0, down = inside ? y - (top - WHOLE) : 0;
    const unsigned width = d.picture.width;
    const uint32_t quad =
        __ldg(d.quads +
              (Inside ? quad_index<uint32_t>(width, __float_as_uint(left), __float_as_uint(top)) -
                            WHOLE_BITS * (width + 4)
                      : quad_index<size_t>(width, whole_of(left), whole_of(top))));
    const float a = raised_byte(quad, 0), c = raised_byte(quad, 2);
    const float upper = (a - WHOLE) + across * (raised_byte(quad, 1) - a),
                lower = (c - WHOLE) + across * (raised_byte(quad, 3) - c);
    return whole_of(upper + down * (lower - upper) + WHOLE);
}

// Gives the running sum of a row, in 21sts of its pixels, at the edges of `cells` cells from
// `first` on. A cell is wider than a pixel. Up to AT_ONCE words after them are spoilt.
template <bool Inside>
__device__ void sum_along(uint32_t *edges, const sm_describing &d, const sm_window &w, int row,
                          int first, int cells) {
    const int start = first * w.side / SM_PATCH;
    const uint32_t *end = edges + cells + 1;
    int to_edge = first * w.side - start * SM_PATCH;
    uint32_t sum = 0;
    for (float column = float(start); edges < end; column += AT_ONCE) {
        uint32_t pixels[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            pixels[i] = window_pixel<Inside>(d, w, column + float(i), float(row));
#pragma unroll
        for (const uint32_t pixel : pixels) {
            if (to_edge < SM_PATCH) {
                *edges++ = sum + pixel * to_edge;
                to_edge += w.side;
            }
            sum += pixel * SM_PATCH;
            to_edge -= SM_PATCH;
        }
    }
}

// A thread to a third of the block's cells in a row of the window, and then to cells of the patch.
constexpr int PARTS = 3, BAND = 64, SHRINK_THREADS = PARTS * BAND, MOST_PART = SM_PATCH / PARTS;

using Edges = uint32_t[BAND][PARTS][MOST_PART + 2 + AT_ONCE]; // odd, to spread over the banks

// Makes PARTS * Part columns of the patch, from `first` on. Each pixel of the window is worked out
// once, in bands of rows.
template <int Part>
__device__ void shrink_window(Patch &patch, const sm_describing &d, int first, Edges &edges) {
    constexpr int COLUMNS = PARTS * Part, OWN = SM_CEIL_DIV(COLUMNS * SM_PATCH, SHRINK_THREADS);
    const sm_window w = patch.window;
    const int part = threadIdx.x / BAND, row = threadIdx.x % BAND;
    const bool inside = patch.inside;
    uint64_t sums[OWN] = {};
    for (int top = 0; top < w.side; top += BAND) {
        uint32_t *own = edges[row][part];
        if (top + row < w.side && inside)
            sum_along<true>(own, d, w, top + row, first + part * Part, Part);
        else if (top + row < w.side)
            sum_along<false>(own, d, w, top + row, first + part * Part, Part);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            const int cell = threadIdx.x + i * SHRINK_THREADS, x = cell % COLUMNS,
                      y = cell / COLUMNS;
            const int end = min(SM_CEIL_DIV((y + 1) * w.side, SM_PATCH), min(top + BAND, w.side));
#pragma unroll 1
            for (int at = max(y * w.side / SM_PATCH, top); at < end; at++) {
                const uint32_t *pair = edges[at - top][x / Part] + x % Part;
                sums[i] += uint64_t(pair[1] - pair[0]) * sm_cell_overlap(w.side, y, at);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < OWN; i++)
        if (const int cell = threadIdx.x + i * SHRINK_THREADS; cell < COLUMNS * SM_PATCH)
            patch.cells[cell / COLUMNS * SM_PATCH + first + cell % COLUMNS] =
                sm_cell_mean(sums[i], w.side);
}

// The first `helpers` blocks share out the large windows' columns. Each of the others has a
// keypoint.
__global__ void __launch_bounds__(SHRINK_THREADS, 4)
    surf_shrink(const __grid_constant__ sm_describing d, Patches patches, int helpers) {
    __shared__ Edges edges;
    if (int(blockIdx.x) < helpers)
        for (int i = blockIdx.x; i < *patches.large * MOST_PART; i += helpers)
            shrink_window<1>(patches.all[patches.large[1 + i / MOST_PART]], d,
                             i % MOST_PART * PARTS, edges);
    else if (Patch &patch = patches.all[blockIdx.x - helpers]; patch.window.side <= LARGE_SIDE)
        shrink_window<MOST_PART>(patch, d, 0, edges);
}

// A block to a keypoint, and a thread to a value.
__global__ void surf_describe(const __grid_constant__ sm_describing d, const Patch *patches,
                              float *descriptors) {
    __shared__ uint8_t cells[CELLS];
    __shared__ float values[128];
    const int own = threadIdx.x;
    for (int i = own; i < CELLS; i += d.length)
        cells[i] = patches[blockIdx.x].cells[i];
    __syncthreads();
    values[own] = sm_descriptor_value(&d, cells, own);
    __syncthreads();
    descriptors[thread_index()] = values[own] * sm_descriptor_scale(values, d.length);
}

} // namespace

void pack_quads(sm_lane *lane, uint32_t *quads, const sm_image *grey) {
    launch(lane, surf_pack_quads, pixel_grid(grey->shape), quads, *grey);
}

void describe_keypoints(sm_lane *lane, const sm_describing *d, const sm_features *f) {
    constexpr double WORK = 1 << 20; // for each keypoint, since the strongest are often large
    const uint64_t mark = sm_lane_mark(lane);
    Patches patches = {};
    if (f->descriptors)
        patches = {allocate<Patch>(lane, f->count), allocate<int>(lane, 1 + f->count)};
    in_pieces(lane, f->count, WORK, [&](int first, int count) {
        const int helpers = SM_MIN(count * MOST_PART, 24 * lane->device->processors);
        sm_lane_fill(lane, patches.large, 0, f->descriptors ? sizeof(int) : 0);
        launch(lane, surf_turn, {size_t(count), TURN_THREADS}, *d, f->keypoints + first, patches);
        if (!f->descriptors)
            return;
        launch(lane, surf_shrink, {size_t(helpers + count), SHRINK_THREADS, WORK * count}, *d,
               patches, helpers);
        launch(lane, surf_describe, {size_t(count), d->length}, *d, patches.all,
               f->descriptors + size_t(first) * d->length);
    });
    sm_lane_release(lane, mark);
}
