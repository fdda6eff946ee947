// Turns marks into bytes. A match may copy from a match, and in a flat picture such a chain runs
// from the last byte to the first. So the cells are cut into groups, each of which is resolved
// without its past, to bytes and to pointers into the HISTORY before it. One block then carries
// that history from group to group, and a last pass looks the pointers up.
#include "kernels/codecs/png/read/inflate.cuh"
#include "kernels/primitives/reduce.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

using Cells = Vector<Cell>;
constexpr int EACH = Cells::COUNT, THREADS = TILE / EACH;
static_assert(SPAN == WARP * EACH, "a warp takes a span");

constexpr Cell IN_TILE = 0x4000; // with the index of another cell of the tile

__device__ bool is_in_tile(uint32_t cell) {
    return (cell & (EARLIER | IN_TILE)) == IN_TILE;
}

__device__ Cells load_cells(const Cell *from) {
    return Cells::load(reinterpret_cast<const uint8_t *>(from));
}

// The mark that the thread's first cell goes on from: its index in the tile << 16 | the mark.
__device__ uint32_t mark_before(const Cells &marks) {
    uint32_t last = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        last = marks.samples[i] ? (threadIdx.x * EACH + i) << 16 | marks.samples[i] : last;
    const uint32_t earlier = __ballot_sync(ALL_LANES, last != 0) & ((1u << lane_index()) - 1);
    return __shfl_sync(ALL_LANES, last, 31 - __clz(earlier | 1));
}

// Gives each cell its byte, or says where that is. `tile` and `group` are where those begin. A
// match that overlaps itself repeats what lies before it, so all its cells point there.
__device__ Cells follow_marks(const Inflation &f, const Cells &marks, int tile, int group) {
    const uint32_t before = mark_before(marks);
    uint32_t mark = before & 0xffff;
    int start = int(before >> 16), distance = int(mark & ~MATCH_MARK) + 1;
    int phase = (int(threadIdx.x) * EACH - start) % distance;
    Cells cells;
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        if (marks.samples[i]) {
            mark = marks.samples[i];
            start = int(threadIdx.x) * EACH + i;
            distance = int(mark & ~MATCH_MARK) + 1;
            phase = 0;
        }
        const int source = start - distance + phase;
        phase = phase + 1 == distance ? 0 : phase + 1;
        cells.samples[i] = !(mark & MATCH_MARK) ? Cell(mark & 0xff)
                           : source >= 0        ? Cell(IN_TILE | source)
                           : tile + source >= group
                               ? f.cells[tile + source]
                               : Cell(EARLIER | (tile + source - group + HISTORY));
    }
    return cells;
}

// Each round of pointer jumping at least halves every chain. A cell may be read while its owner
// replaces it, and either value leads to the same byte.
__device__ void resolve_tile(Cells &own) {
    __shared__ Cells tile[THREADS];
    const volatile Cell *all = reinterpret_cast<const volatile Cell *>(tile);
    bool open = false;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        open |= is_in_tile(own.samples[i]);
    tile[threadIdx.x] = own;
    while (__syncthreads_or(open)) {
        if (!open)
            continue;
        open = false;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            if (is_in_tile(own.samples[i]))
                own.samples[i] = all[own.samples[i] & ~IN_TILE];
            open |= is_in_tile(own.samples[i]);
        }
        tile[threadIdx.x] = own;
    }
}

__global__ void __launch_bounds__(THREADS) png_resolve_groups(const __grid_constant__ Inflation f) {
    if (f.progress->failed)
        return;
    const int group = int(blockIdx.x) << f.group_bits;
    const int end = int(min(f.size, uint32_t(group) + (1u << f.group_bits)));
    Cell *own = f.cells + threadIdx.x * EACH;
    Cells marks = load_cells(own + group);
    for (int tile = group; tile < end; tile += TILE) {
        Cells cells = follow_marks(f, marks, tile, group);
        if (tile + TILE < end)
            marks = load_cells(own + tile + TILE);
        resolve_tile(cells);
        cells.store(reinterpret_cast<uint8_t *>(own + tile));
        __syncthreads();
    }
}

constexpr int CARRY_THREADS = 1024, CARRIED = HISTORY / EACH / CARRY_THREADS;

// The history of each group is the end of the group before it.
__global__ void __launch_bounds__(CARRY_THREADS) png_carry_history(Inflation f, int groups) {
    __shared__ uint2 history[HISTORY / EACH];
    if (f.progress->failed)
        return;
    Cells cells[CARRIED];
    const auto load_end_before = [&](int group) {
        const Cell *end = f.cells + (size_t(group) << f.group_bits) - HISTORY;
#pragma unroll
        for (int k = 0; k < CARRIED; k++)
            cells[k] = load_cells(end + (k * CARRY_THREADS + threadIdx.x) * EACH);
    };
    load_end_before(1);
    for (int group = 1; group < groups; group++) {
        uint8_t bytes[CARRIED][EACH];
#pragma unroll
        for (int i = 0; i < CARRIED * EACH; i++) {
            const Cell cell = cells[i / EACH].samples[i % EACH];
            bytes[i / EACH][i % EACH] = cell & EARLIER
                                            ? reinterpret_cast<uint8_t *>(history)[cell & ~EARLIER]
                                            : uint8_t(cell);
        }
        if (group + 1 < groups)
            load_end_before(group + 1);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < CARRIED; k++) {
            const int at = k * CARRY_THREADS + threadIdx.x;
            uint2 eight;
            memcpy(&eight, bytes[k], sizeof eight);
            history[at] = reinterpret_cast<uint2 *>(f.histories + size_t(group) * HISTORY)[at] =
                eight;
        }
        __syncthreads();
    }
}

__device__ uint32_t byte_at(const Inflation &f, uint32_t place) {
    const uint32_t cell = __ldg(f.cells + place);
    return cell & EARLIER
               ? __ldg(f.histories + size_t(place >> f.group_bits) * HISTORY + (cell & ~EARLIER))
               : cell;
}

constexpr int GATHER_THREADS = 256, PART = 1024; // bytes of a row that a warp takes

// Adler-32's second sum counts each byte once for each byte from there to the end.
struct Sums {
    unsigned long long sum, weighted;
};

__global__ void __launch_bounds__(GATHER_THREADS)
    png_gather_rows(const __grid_constant__ Inflation f, Rows rows, int parts) {
    if (f.progress->failed)
        return;
    const size_t warp = thread_index() / WARP;
    const int y = int(warp / parts), left = int(warp % parts) * PART;
    const uint32_t first = uint32_t(y) * (rows.size + 1) + 1 + left;
    const int count = y < rows.count ? min(PART, rows.size - left) : 0;
    uint32_t sum = 0, moment = 0; // each byte times its distance from the byte before `first`
    if (count > 0 && left == 0 && lane_index() == 0)
        sum = rows.filters[y] = uint8_t(byte_at(f, first - 1));
#pragma unroll 4
    for (int at = 4 * lane_index(); at < count; at += 4 * WARP) {
        uint32_t word = 0;
#pragma unroll
        for (int i = 0; i < 4; i++)
            word |= at + i < count ? byte_at(f, first + at + i) << 8 * i : 0;
        *reinterpret_cast<uint32_t *>(rows.data + y * rows.stride + left + at) = word;
        const uint32_t four = __dp4a(word, 0x01010101u, 0u);
        sum += four;
        moment += __dp4a(word, 0x04030201u, four * at);
    }
    const Sums own = {
        sum, 1ull * sum * ((f.size - first + 1) % SM_ADLER_MODULUS + SM_ADLER_MODULUS) - moment};
    const Sums all = block_reduce<GATHER_THREADS>(own, [](Sums a, Sums b) {
        return Sums{a.sum + b.sum, a.weighted + b.weighted};
    });
    if (threadIdx.x == 0) {
        atomicAdd(&f.progress->sum, all.sum);
        atomicAdd(&f.progress->weighted, all.weighted % SM_ADLER_MODULUS);
    }
}

} // namespace

void resolve_rows(sm_lane *lane, const Inflation &f, const Rows &rows) {
    const int groups = int((f.size - 1) >> f.group_bits) + 1, parts = SM_CEIL_DIV(rows.size, PART);
    launch(lane, png_resolve_groups, {size_t(groups), THREADS, 32.0 * f.size}, f);
    if (groups > 1)
        launch(lane, png_carry_history, {1, CARRY_THREADS}, f, groups);
    launch(lane, png_gather_rows,
           grid_for(size_t(rows.count) * parts * WARP, GATHER_THREADS).doing(8.0 * f.size), f, rows,
           parts);
}
