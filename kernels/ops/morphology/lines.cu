// Van Herk/Gil-Werman lines on the device.
//
// A thread makes a chunk of consecutive outputs along the line. Their windows all contain the same
// middle, so each output is the least of three things: a suffix of the chunk where the windows
// start, that middle, and a prefix of the chunk where they end. Suffixes stay in registers.
//
// A short middle is read directly. A long one is mostly whole chunks, so it is itself a line, 15
// times shorter, over a plane of chunk minima, 15 times smaller: the same problem again. The sizes
// form a geometric series, and the cost doesn't grow with the line's length.
#include "kernels/ops/morphology/square.cuh"

namespace {

constexpr int CHUNK = 15; // odd, so that threads a chunk apart use different shared-memory banks
constexpr int SHORT_CHUNK = 3;       // for lines shorter than a chunk
constexpr int LONG_LINE = 5 * CHUNK; // from here on the middle comes from the chunk minima
constexpr int THREADS = 256;

// A line in bytes: its taps are (x + i * lean, y + i), or (x + i * pixel, y) along a row.
struct Sweep {
    int x, y, lean, length;
    int skipped;     // taps after the first chunk that `middle` stands for
    sm_plane middle; // one value for each chunk of outputs
};

// Down columns and diagonals. A thread follows one pack down the rows, leaning with the line.

// How far left of the plane a chunk must start, to lean into all of it.
__host__ __device__ int overhang(int lean) {
    return lean > 0 ? SM_ROUND_UP((CHUNK - 1) * lean, PACK) : 0;
}

int leaning_size(int size, int lean) {
    return size + (lean > 0 ? overhang(lean) : (CHUNK - 1) * -lean);
}

// Leaning packs are not aligned. Each lane stores the aligned pack that it shares with the next,
// so a warp yields one pack less than it has lanes.
__host__ __device__ constexpr int warp_yield(bool leaning) {
    return (leaning ? WARP - 1 : WARP) * PACK;
}

template <bool Leaning, bool Inside>
__device__ Pack load_tap(const sm_pass &p, int x, int y, int lean, int i) {
    if constexpr (Leaning && Inside)
        return load_pack(p,
                         word_at<uint8_t>(p.from, x, y) + int64_t(i) * (int(p.from.stride) + lean));
    else if constexpr (Leaning)
        return load_pack(p, x + i * lean, y + i);
    else
        return load_aligned<Pack, Inside>(p, x, y + i);
}

// Whether the packs of a warp whose first lane starts at (x, y) stay in a plane for so many taps.
__device__ bool stays_inside(const sm_plane &plane, int x, int y, int lean, int taps) {
    const int drift = (taps - 1) * lean;
    return holds(plane, x + min(drift, 0), y, abs(drift) + (WARP + 1) * PACK, taps);
}

// Near the top or the bottom, a long line has one end wholly in the plane and the other wholly out.
template <int Chunk, bool Leaning, bool Inside>
__device__ void load_chunk(Pack (&taps)[Chunk], const sm_pass &p, int x, int y, int lean,
                           int first) {
    const int warp_x = x + first * lean - lane_index() * PACK;
    if (Inside || stays_inside(p.from, warp_x, y + first, lean, Chunk)) {
#pragma unroll
        for (int i = 0; i < Chunk; i++)
            taps[i] = load_tap<Leaning, true>(p, x, y, lean, first + i);
    } else if (y + first + Chunk <= 0 || y + first >= p.from.rows) {
#pragma unroll
        for (int i = 0; i < Chunk; i++)
            taps[i] = ~Pack(0);
    } else {
#pragma unroll
        for (int i = 0; i < Chunk; i++)
            taps[i] = load_tap<Leaning, false>(p, x, y, lean, first + i);
    }
}

template <class T, int Chunk, bool Leaning, bool Inside>
__device__ void sweep_chunk(const sm_pass &p, const Sweep &s, int x, int y, Pack middle) {
    const int from_x = x + s.x, from_y = y + s.y;
    LeastPack<T> least;
    least.fold(middle);
#pragma unroll 8
    for (int i = Chunk + s.skipped; i < s.length - 1; i++)
        least.fold(load_tap<Leaning, Inside>(p, from_x, from_y, s.lean, i));

    Pack suffixes[Chunk], ends[Chunk];
    load_chunk<Chunk, Leaning, Inside>(suffixes, p, from_x, from_y, s.lean, 0);
#pragma unroll
    for (int i = Chunk - 1; i >= 0; i--) {
        least.fold(suffixes[i]);
        suffixes[i] = least.pack();
    }
    load_chunk<Chunk, Leaning, Inside>(ends, p, from_x, from_y, s.lean, s.length - 1);

    LeastPack<T> prefix;
#pragma unroll
    for (int i = 0; i < Chunk; i++) {
        prefix.fold(ends[i]);
        LeastPack<T> window = prefix;
        window.fold(suffixes[i]);
        if constexpr (Leaning && Inside) {
            uint8_t *at = word_at<uint8_t>(p.to, x, y) + int64_t(i) * (int(p.to.stride) + s.lean) +
                          (PACK - 1);
            const int past = int(uintptr_t(at) % PACK);
            const Pack own = window.pack(), next = __shfl_down_sync(ALL_LANES, own, 1);
            if (threadIdx.x % WARP != WARP - 1)
                *reinterpret_cast<Pack *>(at - past) = join(own, next, past ^ (PACK - 1)) ^ p.flip;
        } else if constexpr (Leaning) {
            const int at = x + i * s.lean, skip = -at & (PACK - 1);
            const Pack own = window.pack(), next = __shfl_down_sync(ALL_LANES, own, 1);
            if (threadIdx.x % WARP != WARP - 1)
                store_aligned(p, at + skip, y + i, join(own, next, skip));
        } else {
            store_aligned(p, x, y + i, window.pack());
        }
    }
}

// A block's warps lie under one another, so that they find each other's rows in the L1 cache.
// Blocks go down one panel of the plane after another, so that a long line's start is still in the
// L2.
constexpr int PANEL = 72; // blocks wide

template <class T, int Chunk, bool Leaning>
__global__ void __launch_bounds__(THREADS, 3)
    morphology_sweep_columns(sm_pass p, Sweep s, int columns) {
    const unsigned in_panel = gridDim.x / columns * PANEL, first = blockIdx.x / in_panel * PANEL,
                   across = min(columns - first, unsigned(PANEL)), block = blockIdx.x % in_panel;
    const int chunk = block / across * (THREADS / WARP) + threadIdx.x / WARP;
    const int y = chunk * CHUNK, lane = threadIdx.x % WARP * PACK;
    const int start = (first + block % across) * warp_yield(Leaning), x = start - overhang(s.lean);
    if (y >= p.to.rows)
        return;
    Pack middle = ~Pack(0);
    if (s.skipped && start + lane < s.middle.size)
        middle = p.flip ^ *reinterpret_cast<const Pack *>(s.middle.data + chunk * s.middle.stride +
                                                          start + lane);
    const bool inside = stays_inside(p.from, x + s.x, y + s.y, s.lean, s.length + CHUNK - 1) &&
                        (!Leaning || stays_inside(p.to, x, y, s.lean, CHUNK));
#pragma unroll 1
    for (int i = 0; i < CHUNK; i += Chunk) {
        if (inside)
            sweep_chunk<T, Chunk, Leaning, true>(p, s, x + lane + i * s.lean, y + i, middle);
        else
            sweep_chunk<T, Chunk, Leaning, false>(p, s, x + lane + i * s.lean, y + i, middle);
    }
}

// Row k of the destination is the least of the chunk that starts at (s.x, s.y + k * CHUNK).
template <class T, bool Leaning>
__global__ void __launch_bounds__(THREADS)
    morphology_reduce_columns(sm_pass p, Sweep s, int columns) {
    const int chunk = blockIdx.x / columns;
    const int x = (blockIdx.x % columns * THREADS + threadIdx.x) * PACK;
    const int from_x = x + s.x, from_y = chunk * CHUNK + s.y;
    if (x >= p.to.size)
        return;
    LeastPack<T> least;
    if (stays_inside(p.from, from_x - threadIdx.x % WARP * PACK, from_y, s.lean, CHUNK)) {
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
            least.fold(load_tap<Leaning, true>(p, from_x, from_y, s.lean, i));
    } else {
#pragma unroll 5
        for (int i = 0; i < CHUNK; i++)
            least.fold(load_tap<Leaning, false>(p, from_x, from_y, s.lean, i));
    }
    store_aligned(p, x, chunk, least.pack());
}

// Along rows. A block turns a tile of a few rows on its side in shared memory, and has a thread for
// each channel of each chunk.

// Up to this length a tile holds the whole line, and its chunks' minima too.
template <class T> constexpr int TILED_LINE = (sizeof(T) < 8 ? 40 : 20) * CHUNK;

// A tile has a multiple of 16 chunks, so that it and its chunk minima start on aligned bytes.
__host__ __device__ int tile_chunks(int channels) {
    return THREADS / channels & ~15;
}

// It reaches so many cells beyond its outputs.
template <class T, int Reach = 0> struct Tile {
    static constexpr int WORD = sizeof(Word<T>);
    Square<T> squares[(THREADS * CHUNK + Reach + 20) / ROWS<T>];

    __device__ Word<T> *cells() {
        return squares[0].words;
    }

    template <bool Inside> __device__ void load_squares(const sm_pass &p, int x, int y, int count) {
#pragma unroll 4
        for (int i = threadIdx.x; i < count; i += THREADS)
            squares[i] = Square<T>::template load<Inside>(p, x + i * WORD, y, 1);
    }

    // Loads `count` cells from byte x on, and returns the first.
    __device__ const Word<T> *load(const sm_pass &p, int x, int y, int count) {
        const int start = x & -WORD, lead = (x - start) / int(sizeof(T));
        const int words = SM_CEIL_DIV(lead + count, ROWS<T>);
        if (holds(p.from, start, y, words * WORD, ROWS<T>))
            load_squares<true>(p, start, y, words);
        else
            load_squares<false>(p, start, y, words);
        return cells() + lead;
    }

    // Stores the first `count` cells at byte x.
    __device__ void store(const sm_pass &p, int x, int y, int count) {
        for (int i = threadIdx.x; i < SM_CEIL_DIV(count, ROWS<T>); i += THREADS) {
            const Square<T> square = squares[i].transposed();
#pragma unroll
            for (int row = 0; row < ROWS<T>; row++)
                store_aligned(p, x + i * WORD, y + row, square.words[row]);
        }
    }
};

// The cell at sample `index` of the rows from y on, flipped. Rows past the last repeat it.
template <class T>
__device__ Word<T> gather_cell(const sm_plane &plane, uint64_t flip, int index, int y) {
    Word<T> cell = 0;
#pragma unroll
    for (int row = 0; row < ROWS<T>; row++) {
        const uint8_t *data = plane.data + min(y + row, plane.rows - 1) * plane.stride;
        cell |= Word<T>(reinterpret_cast<const T *>(data)[index]) << (8 * sizeof(T) * row);
    }
    return cell ^ Word<T>(flip);
}

// The least of the `whole` chunks after the thread's own, among `count` cells that are in the tile.
template <class T, int Channels>
__device__ Word<T> middle_in_tile(const Word<T> *cells, int count, int whole) {
    __shared__ Word<T> minima[THREADS + TILED_LINE<T> / CHUNK * Channels];
    const int own = threadIdx.x, chunks = count / CHUNK;
    for (int chunk = own; chunk < chunks + whole * Channels; chunk += THREADS) {
        const Word<T> *first = cells + chunk / Channels * CHUNK * Channels + chunk % Channels;
        Least<T> least;
#pragma unroll
        for (int i = 0; i < CHUNK; i += 2)
            least.fold(first[i * Channels], first[min(i + 1, CHUNK - 1) * Channels]);
        minima[chunk] = least.word();
    }
    __syncthreads();
    Least<T> least;
#pragma unroll 4
    for (int i = 0; own < chunks && i < whole; i += 2)
        least.fold(minima[own + (i + 1) * Channels], minima[own + min(i + 2, whole) * Channels]);
    return least.word();
}

// Where what stands for the skipped taps comes from. With a plane of them, the taps that follow
// come from a second tile.
enum class Middle { NONE, TILE, PLANE };

template <class T, int Channels, int Chunk, Middle From>
__global__ void __launch_bounds__(THREADS) morphology_sweep_rows(sm_pass p, Sweep s, int columns) {
    constexpr bool Long = From == Middle::PLANE;
    __shared__ Tile<T, (From == Middle::TILE ? TILED_LINE<T> : LONG_LINE) * Channels> tile;
    const int chunks = tile_chunks(Channels), first_chunk = blockIdx.x % columns * chunks;
    const int x = first_chunk * CHUNK * p.pixel, y = blockIdx.x / columns * ROWS<T>;
    const int outputs = min(chunks * CHUNK * Channels, (p.to.size - x) / int(sizeof(T)));
    const int count = SM_ROUND_UP(outputs, CHUNK * Channels), length = s.length - s.skipped;
    const int at = threadIdx.x / Channels * CHUNK * Channels + threadIdx.x % Channels;
    const bool busy = at < count;

    Word<T> results[CHUNK], middle = ~Word<T>(0);
    if (Long && busy)
        middle = gather_cell<T>(s.middle, p.flip, first_chunk * Channels + threadIdx.x, y);
    const Word<T> *cells =
        tile.load(p, x + s.x, y + s.y, count + (Long ? 0 : s.length * Channels)) + at;
    __syncthreads();
    if constexpr (From == Middle::TILE)
        middle = middle_in_tile<T, Channels>(cells - at, count, s.skipped / CHUNK);
    if (busy) {
#pragma unroll
        for (int start = 0; start < CHUNK; start += Chunk) {
            Least<T> suffix;
#pragma unroll
            for (int i = start + Chunk - 1; i >= start; i--) {
                suffix.fold(cells[i * Channels]);
                results[i] = suffix.word();
            }
        }
    }
    if constexpr (Long) {
        __syncthreads();
        cells =
            tile.load(p, x + s.x + s.skipped * p.pixel, y + s.y, count + length * Channels) + at;
        __syncthreads();
    } else if (From == Middle::TILE && busy) {
        cells += s.skipped * Channels;
    }
    if (busy) {
#pragma unroll
        for (int start = 0; start < CHUNK; start += Chunk) {
            Least<T> prefix;
            prefix.fold(middle);
#pragma unroll 4
            for (int i = Chunk; i < length - 1; i++)
                prefix.fold(cells[(start + i) * Channels]);
#pragma unroll
            for (int i = start; i < start + Chunk; i++) {
                prefix.fold(cells[(i + length - 1) * Channels]);
                Least<T> window = prefix;
                window.fold(results[i]);
                results[i] = window.word();
            }
        }
    }
    __syncthreads();
    if (busy) {
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
            tile.cells()[at + i * Channels] = results[i];
    }
    __syncthreads();
    tile.store(p, x, y, outputs);
}

// Pixel k of a destination row is the least of the chunk that starts at byte s.x + k chunks.
template <class T>
__global__ void __launch_bounds__(THREADS) morphology_reduce_rows(sm_pass p, Sweep s, int columns) {
    __shared__ Tile<T> tile;
    const int channels = p.pixel / int(sizeof(T)), chunks = tile_chunks(channels);
    const int x = blockIdx.x % columns * chunks * p.pixel, y = blockIdx.x / columns * ROWS<T>;
    const int outputs = min(chunks * channels, (p.to.size - x) / int(sizeof(T)));
    const Word<T> *cells = tile.load(p, x * CHUNK + s.x, y, outputs * CHUNK);
    __syncthreads();
    Least<T> least;
    if (int(threadIdx.x) < outputs) {
        cells += threadIdx.x / channels * CHUNK * channels + threadIdx.x % channels;
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
            least.fold(cells[i * channels]);
    }
    __syncthreads();
    tile.cells()[threadIdx.x] = least.word();
    __syncthreads();
    tile.store(p, x, y, outputs);
}

// Launchers

sm_pass between(sm_pass pass, const sm_plane &to, const sm_plane &from) {
    pass.to = to;
    pass.from = from;
    return pass;
}

// The largest number that is 0 or less and a whole number of `unit`s from `value`.
int phase_of(int value, int unit) {
    return -((-value % unit + unit) % unit);
}

template <class T, bool Leaning> void down_columns(sm_lane *lane, const sm_pass &p, Sweep s) {
    const int size = leaning_size(p.to.size, s.lean), chunks = SM_CEIL_DIV(p.to.rows, CHUNK);
    if (s.length >= LONG_LINE) {
        const Sweep chunk = {-overhang(s.lean), phase_of(s.y, CHUNK), s.lean};
        const int whole = s.length / CHUNK - 1;
        sm_plane minima;
        if (!sm_plane_alloc(lane, &minima, leaning_size(p.from.size, s.lean),
                            SM_CEIL_DIV(p.from.rows - chunk.y, CHUNK)) ||
            !sm_plane_alloc(lane, &s.middle, size, chunks))
            return;
        const int columns = SM_CEIL_DIV(minima.size, THREADS * PACK);
        launch(lane, morphology_reduce_columns<T, Leaning>,
               {size_t(columns) * minima.rows, THREADS}, between(p, minima, p.from), chunk,
               columns);
        down_columns<T, Leaning>(
            lane, between(p, s.middle, minima),
            {s.x + CHUNK * s.lean, (s.y - chunk.y) / CHUNK + 1, CHUNK * s.lean, whole});
        s.skipped = whole * CHUNK;
    }
    const int columns = SM_CEIL_DIV(size, warp_yield(Leaning));
    launch(lane,
           s.length < CHUNK ? morphology_sweep_columns<T, SHORT_CHUNK, Leaning>
                            : morphology_sweep_columns<T, CHUNK, Leaning>,
           {size_t(columns) * SM_CEIL_DIV(chunks, THREADS / WARP), THREADS}, p, s, columns);
}

template <class T> void along_rows(sm_lane *lane, const sm_pass &p, Sweep s) {
    const int channels = p.pixel / int(sizeof(T)), chunk_size = CHUNK * p.pixel;
    const int tile_minima = tile_chunks(channels) * p.pixel;
    const int whole = s.length < LONG_LINE ? 0 : s.length / CHUNK - 1;
    s.skipped = whole * CHUNK;
    if (s.length > TILED_LINE<T>) {
        const Sweep chunk = {phase_of(s.x, chunk_size)};
        sm_plane minima;
        if (!sm_plane_alloc(lane, &minima, SM_CEIL_DIV(p.from.size - chunk.x, chunk_size) * p.pixel,
                            p.from.rows) ||
            !sm_plane_alloc(lane, &s.middle, SM_CEIL_DIV(p.to.size, chunk_size) * p.pixel,
                            p.to.rows))
            return;
        const int columns = SM_CEIL_DIV(minima.size, tile_minima);
        launch(lane, morphology_reduce_rows<T>,
               {size_t(columns) * SM_CEIL_DIV(minima.rows, ROWS<T>), THREADS},
               between(p, minima, p.from), chunk, columns);
        along_rows<T>(lane, between(p, s.middle, minima),
                      {(s.x - chunk.x) / CHUNK + p.pixel, s.y, 0, whole});
    }
    const int columns = SM_CEIL_DIV(p.to.size, tile_minima * CHUNK);
    with_constant<1, 2, 3, 4>(channels, [&](auto constant) {
        constexpr int Channels = decltype(constant)::value;
        launch(lane,
               s.length > TILED_LINE<T> ? morphology_sweep_rows<T, Channels, CHUNK, Middle::PLANE>
               : s.skipped              ? morphology_sweep_rows<T, Channels, CHUNK, Middle::TILE>
               : s.length < CHUNK ? morphology_sweep_rows<T, Channels, SHORT_CHUNK, Middle::NONE>
                                  : morphology_sweep_rows<T, Channels, CHUNK, Middle::NONE>,
               {size_t(columns) * SM_CEIL_DIV(p.to.rows, ROWS<T>), THREADS}, p, s, columns);
    });
}

} // namespace

void cuda_line(sm_lane *lane, const sm_pass *pass, sm_line line) {
    const uint64_t mark = sm_lane_mark(lane);
    const Sweep sweep = {line.first.x * pass->pixel, line.first.y,
                         line.step.y * line.step.x * pass->pixel, line.length};
    with_unsigned(pass->sample, [&](auto sample) {
        using T = decltype(sample);
        if (line.step.y == 0)
            along_rows<T>(lane, *pass, sweep);
        else if (sweep.lean == 0 && sweep.x % PACK == 0)
            down_columns<T, false>(lane, *pass, sweep);
        else
            down_columns<T, true>(lane, *pass, sweep);
    });
    sm_lane_release(lane, mark);
}
