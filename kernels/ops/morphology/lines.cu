// Van Herk/Gil-Werman lines on the device.
//
// A thread makes a chunk of consecutive outputs along the line. Their windows all contain the same
// middle, so each output is the least of three things: a suffix of the chunk where the windows
// start, that middle, and a prefix of the chunk where they end. Suffixes stay in registers.
//
// A short middle is read directly. A long one is mostly whole chunks, so it is itself a line, 15
// times shorter, over a plane of chunk minima, 15 times smaller: the same problem again. The sizes
// form a geometric series, and the cost doesn't grow with the line's length.
#include "kernels/ops/morphology/least.cuh"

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
    if constexpr (Leaning)
        return load_pack<Inside>(p, x + i * lean, y + i);
    else
        return load_aligned<Pack, Inside>(p, x, y + i);
}

// Whether the packs of a warp whose first lane starts at (x, y) stay in the plane for so many taps.
__device__ bool stays_inside(const sm_plane &from, int x, int y, int lean, int taps) {
    const int far = x + (taps - 1) * lean;
    return y >= 0 && y + taps <= from.rows && min(x, far) >= 0 &&
           max(x, far) + (WARP + 1) * PACK <= from.size;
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
#pragma unroll
    for (int i = Chunk - 1; i >= 0; i--) {
        least.fold(load_tap<Leaning, Inside>(p, from_x, from_y, s.lean, i));
        suffixes[i] = least.pack();
    }
#pragma unroll
    for (int i = 0; i < Chunk; i++)
        ends[i] = load_tap<Leaning, Inside>(p, from_x, from_y, s.lean, s.length - 1 + i);

    LeastPack<T> prefix;
#pragma unroll
    for (int i = 0; i < Chunk; i++) {
        prefix.fold(ends[i]);
        LeastPack<T> window = prefix;
        window.fold(suffixes[i]);
        if constexpr (Leaning) {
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
template <class T, int Chunk, bool Leaning>
__global__ void __launch_bounds__(THREADS)
    morphology_sweep_columns(sm_pass p, Sweep s, int columns) {
    const int chunk = blockIdx.x / columns * (THREADS / WARP) + threadIdx.x / WARP;
    const int y = chunk * CHUNK, lane = threadIdx.x % WARP * PACK;
    const int start = blockIdx.x % columns * warp_yield(Leaning), x = start - overhang(s.lean);
    if (y >= p.to.rows)
        return;
    Pack middle = ~Pack(0);
    if (s.skipped && start + lane < s.middle.size)
        middle = p.flip ^ *reinterpret_cast<const Pack *>(s.middle.data + chunk * s.middle.stride +
                                                          start + lane);
    const bool inside = stays_inside(p.from, x + s.x, y + s.y, s.lean, s.length + CHUNK - 1);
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

// Along rows. A block turns a tile of a few rows on its side in shared memory, so that a word, or
// cell, holds the same sample of each row. Packed minima then work along the rows as they do down
// columns, with a thread for each channel of each chunk.

template <class T> constexpr int ROWS = sizeof(Word<T>) / sizeof(T);
constexpr int TILE_CELLS = THREADS * CHUNK + LONG_LINE * SM_MAX_CHANNELS + 20;

// A tile has a multiple of 16 chunks, so that it and its chunk minima start on aligned bytes.
__host__ __device__ int tile_chunks(int channels) {
    return THREADS / channels & ~15;
}

// A word from each row, or the cells that they become.
template <class T> struct alignas(ROWS<T> * sizeof(Word<T>)) Square {
    Word<T> words[ROWS<T>];

    __device__ Square transposed() const {
        const Word<T> *w = words;
        if constexpr (ROWS<T> == 4) {
            const uint32_t a = __byte_perm(w[0], w[1], 0x5140), b = __byte_perm(w[2], w[3], 0x5140);
            const uint32_t c = __byte_perm(w[0], w[1], 0x7362), d = __byte_perm(w[2], w[3], 0x7362);
            return {{__byte_perm(a, b, 0x5410), __byte_perm(a, b, 0x7632),
                     __byte_perm(c, d, 0x5410), __byte_perm(c, d, 0x7632)}};
        } else if constexpr (ROWS<T> == 2) {
            return {{__byte_perm(w[0], w[1], 0x5410), __byte_perm(w[0], w[1], 0x7632)}};
        } else {
            return *this;
        }
    }
};

template <class T> struct Tile {
    static constexpr int WORD = sizeof(Word<T>);
    Square<T> squares[TILE_CELLS / ROWS<T>];

    __device__ Word<T> *cells() {
        return squares[0].words;
    }

    template <bool Inside> __device__ void load_squares(const sm_pass &p, int x, int y, int count) {
#pragma unroll 4
        for (int i = threadIdx.x; i < count; i += THREADS) {
            Square<T> square;
#pragma unroll
            for (int row = 0; row < ROWS<T>; row++)
                square.words[row] = load_aligned<Word<T>, Inside>(p, x + i * WORD, y + row);
            squares[i] = square.transposed();
        }
    }

    // Loads `count` cells from byte x on, and returns the first.
    __device__ const Word<T> *load(const sm_pass &p, int x, int y, int count) {
        const int start = x & -WORD, lead = (x - start) / int(sizeof(T));
        const int words = SM_CEIL_DIV(lead + count, ROWS<T>);
        if (start >= 0 && start + words * WORD <= p.from.size && y >= 0 &&
            y + ROWS<T> <= p.from.rows)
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

// With Long, the taps after the skipped ones come from a second tile.
template <class T, int Channels, int Chunk, bool Long>
__global__ void __launch_bounds__(THREADS) morphology_sweep_rows(sm_pass p, Sweep s, int columns) {
    __shared__ Tile<T> tile;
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
        tile.load(p, x + s.x, y + s.y, count + (Long ? 0 : length * Channels)) + at;
    __syncthreads();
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
    if (s.length >= LONG_LINE) {
        const Sweep chunk = {phase_of(s.x, chunk_size)};
        const int whole = s.length / CHUNK - 1;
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
        s.skipped = whole * CHUNK;
    }
    const int columns = SM_CEIL_DIV(p.to.size, tile_minima * CHUNK);
    with_constant<1, 2, 3, 4>(channels, [&](auto constant) {
        constexpr int Channels = decltype(constant)::value;
        launch(lane,
               s.skipped          ? morphology_sweep_rows<T, Channels, CHUNK, true>
               : s.length < CHUNK ? morphology_sweep_rows<T, Channels, SHORT_CHUNK, false>
                                  : morphology_sweep_rows<T, Channels, CHUNK, false>,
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
